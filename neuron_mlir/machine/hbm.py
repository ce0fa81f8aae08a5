"""Device memory: the bytes of each variable, and the host's way in and out."""

from collections.abc import Iterator, Sequence

import numpy as np

from neuron_mlir.numerics.arrays import Array, show_array, to_host
from neuron_mlir.numerics.operand import Bytes, Operand, fresh_memory
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.image import Interface, Result


class Hbm:
    """Holds copies of the arguments, so a run that fails leaves the caller's arrays alone."""

    def __init__(self, interface: Interface, arguments: Sequence[Array]) -> None:
        self.interface = interface
        given = interface.constants | dict(zip(interface.arguments, arguments, strict=True))
        self.variables: dict[int, Bytes] = {
            id: bytes_of(given[id]) if id in given else fresh_memory(variable.nbytes)
            for id, variable in interface.variables.items()
        }
        self.written: set[int] = set()

    def results(self) -> list[Array]:
        return [self._read(result) for result in self.interface.results]

    def updated_arguments(self) -> dict[int, Array]:
        """The new contents of each argument that the run wrote, by position."""
        updated = {}
        for position, id in enumerate(self.interface.arguments):
            if id in self.written:
                _, dtype, shape = self.interface.variables[id]
                updated[position] = self._read(Result(id, View.dense(dtype, shape)))
        return updated

    def outputs(self) -> dict[str, Array]:
        """The results as `result0`, `result1`, ..., then the updated arguments by name."""
        outputs = {f"result{index}": array for index, array in enumerate(self.results())}
        for position, array in self.updated_arguments().items():
            name = self.interface.variables[self.interface.arguments[position]].name
            outputs[f"{name}.updated" if name in outputs else name] = array
        return outputs

    def printed(self) -> Iterator[str]:
        """The lines of each `device_print` that ran, abridged as NumPy's options say."""
        for id, prefix in self.interface.prints.items():
            if id in self.written:
                _, dtype, shape = self.interface.variables[id]
                values = self._read(Result(id, View.dense(dtype, shape)))
                yield from show_array(prefix, values, np.get_printoptions()["threshold"])

    def _read(self, result: Result) -> Array:
        cells = Operand.over(self.variables[result.variable], result.view).cells
        return to_host(cells.copy(), result.view.dtype)


def bytes_of(array: Array) -> Bytes:
    return np.array(array, order="C").reshape(-1).view(np.uint8)
