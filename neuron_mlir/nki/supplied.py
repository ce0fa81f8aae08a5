"""The vendor's modules that `install_nki` supplies besides `nki`, each on its first import."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from neuron_mlir.diagnostics import Error, is_internal
from neuron_mlir.sources import SourceLine

_LEGACY, _STAND_INS = "neuron_mlir.legacy", "neuron_mlir.frameworks.stand_ins"
_LEGACY_PARTS = (
    *("", ".compiler", ".compiler.psum", ".compiler.sbuf"),
    *(".isa", ".isa.constants", ".language", ".language.constants"),
)
_ALWAYS = {f"neuronxcc.nki{part}": f"{_LEGACY}{part}" for part in _LEGACY_PARTS} | {
    "neuronxcc.nki.typing": "neuron_mlir.nki.typing",
    **{
        f"neuronxcc.nki.compiler.backends{part}": f"{_LEGACY}.compiler.backends"
        for part in ("", ".neuron", ".neuron.indexing", ".neuron.tensor")
    },
}
_IF_MISSING = {
    "neuronxcc": None,
    "neuron_dtypes": f"{_STAND_INS}.neuron_dtypes",
    **{f"torch_xla{p}": f"{_STAND_INS}.torch_xla" for p in ("", ".core", ".core.xla_model")},
    **{
        f"torch_neuronx{p}": f"{_STAND_INS}.torch_neuronx"
        for p in ("", ".xla_impl", ".xla_impl.ops")
    },
}
_HOMES = _ALWAYS | _IF_MISSING
_LAST_RESORT = Path(__file__).with_name("importable") / "missing"
"""On `sys.path`, so that a spawned process which imports one of them first installs them too."""
_LIBRARIES = ("torch", "transformers", "accelerate", "lightning", "pytorch_lightning")
"""They look for `torch_xla` to learn whether there is such a device."""


class MissingModule(Error, ModuleNotFoundError):
    """Also an ImportError, so that code which tries the import falls back."""


class _Finder:
    """First on `sys.meta_path`."""

    def __init__(self) -> None:
        self._supplied: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root = name.partition(".")[0]
        if root not in _IF_MISSING:
            return None
        if name == root:
            self._supplied.discard(root)
            if installed := self._installed(name):
                return installed
            if _importer()[0].partition(".")[0] in _LIBRARIES:
                sys.path_importer_cache[str(_LAST_RESORT)] = None  # or the search would end there
                return None
            self._supplied.add(root)
        if root in self._supplied or f"{name}.".startswith("neuronxcc.nki."):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def _installed(self, name: str) -> ModuleSpec | None:
        elsewhere = [folder for folder in sys.path if folder != str(_LAST_RESORT)]
        for finder in sys.meta_path:
            path = elsewhere if finder is PathFinder else None
            if finder is not self and (spec := finder.find_spec(name, path)):
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """The default kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        if (name := module.__name__) not in _HOMES:
            message = f"neuron-mlir does not supply {name}, only what kernel scripts need"
            raise MissingModule(message, "unknown-name", (_importer()[1],))
        if home := _HOMES[name]:
            sys.modules[name] = import_module(home)


def _importer() -> tuple[str, SourceLine]:
    frame = sys._getframe(1)
    while frame.f_back and (
        is_internal(frame.f_globals) or "importlib" in frame.f_code.co_filename
    ):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")), SourceLine(
        frame.f_code.co_filename, frame.f_lineno
    )


_FINDER = _Finder()


def install() -> None:
    if _FINDER in sys.meta_path:
        return
    sys.meta_path.insert(0, _FINDER)
    for name in [name for name in sys.modules if f"{name}.".startswith("neuronxcc.nki.")]:
        del sys.modules[name]
    vars(sys.modules.get("neuronxcc", ModuleType(""))).pop("nki", None)
    if str(_LAST_RESORT) not in sys.path:
        sys.path.append(str(_LAST_RESORT))


def replace(name: str) -> None:
    """For the module of that name in `_LAST_RESORT`, while it is being imported."""
    del sys.modules[name]
    import_module("neuron_mlir").install_nki()
    import_module(name)
