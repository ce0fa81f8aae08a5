"""From the declarations to the ops of one level."""

from collections.abc import Iterable
from typing import Generic, TypeVar, cast

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.families import members_of

_Op = TypeVar("_Op", bound=ChipInstruction)


DECLARATIONS = [
    kind
    for kind in members_of("neuron_mlir.dialects.instructions")
    if isinstance(kind, type) and issubclass(kind, ChipInstruction) and vars(kind).get("NAMES")
]


class Level(Generic[_Op]):
    """The ops of a dialect: those written out for it, and one for each other declaration."""

    def __init__(self, name: str, base: type[_Op], written: Iterable[object]) -> None:
        own = (kind for kind in written if isinstance(kind, type) and issubclass(kind, base))
        self._name = name
        self.ops = {kind.name: kind for kind in own if "name" in dir(kind)}
        for declaration in DECLARATIONS:
            if (mnemonic := declaration.NAMES.get(name)) and f"{name}.{mnemonic}" not in self.ops:
                self.ops[f"{name}.{mnemonic}"] = self._derive(mnemonic, base, declaration)

    def _derive(
        self, mnemonic: str, base: type[_Op], declaration: type[ChipInstruction]
    ) -> type[_Op]:
        words = mnemonic.removeprefix("nc_").title().replace("_", "")
        members = {
            "name": f"{self._name}.{mnemonic}",
            "__module__": base.__module__.rpartition(".")[0],
        }
        members |= declaration.NKI_ONLY if self._name == "nki" else {}
        return cast(type[_Op], irdl_op_definition(type(f"{words}Op", (base, declaration), members)))

    def op_for(self, op: ChipInstruction) -> type[_Op]:
        """The op of this level that the same declaration makes."""
        return self.ops[f"{self._name}.{op.NAMES[self._name]}"]

    def classes(self) -> dict[str, type[_Op]]:
        return {kind.__name__: kind for kind in self.ops.values()}
