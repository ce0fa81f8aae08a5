"""`print(tile)`, and a tile in the debugger.

Values cost a run of the trace so far. Kernels format tensors into assertion messages that nobody
reads, so `repr` and f-strings give values only inside a `print(...)` or to a debugger.
"""

import ast
import gc
import linecache
import sys
import traceback
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import takewhile
from types import FrameType

import numpy as np
from xdsl.ir import SSAValue

from neuron_mlir.diagnostics import Error, is_internal
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.numerics.arrays import Array, show_array
from neuron_mlir.reference.preview import Preview, Unknown
from neuron_mlir.tracing import edits
from neuron_mlir.tracing.trace import Trace

_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd", "debugpy")


class Printable:
    """A tensor or a register. It is no ABC, since those slow down `isinstance`."""

    __slots__ = ()

    @abstractmethod
    def _describe(self) -> str:
        """What is known while tracing."""

    @abstractmethod
    def _place(self) -> Ref | SSAValue | None:
        """Where its values are, unless that is decided at run time."""

    def __str__(self) -> str:
        return self._describe() if is_internal(sys._getframe(1).f_globals) else _shown(self)

    def __repr__(self) -> str:
        return _shown(self) if _is_watched(sys._getframe(1)) else self._describe()

    def __format__(self, spec: str) -> str:
        return format(_shown(self) if _is_watched(sys._getframe(1)) else self._describe(), spec)


class _Values:
    """What one trace can show. The preview is made on first use, since it copies the arrays."""

    def __init__(self, trace: Trace, arguments: Sequence[Array]) -> None:
        self._trace = trace
        self._preview = cache(partial(Preview, trace.arch, trace.block, arguments, _reachable))

    def text(self, place: Ref | SSAValue) -> str:
        if self._trace.loops:
            raise Unknown("the body of a dynamic loop is traced once for all its iterations")
        if self._trace.errors:
            raise Unknown("an earlier instruction was refused")
        if not isinstance(place, Ref):
            return f" = {self._preview().register(place)}"
        values = self._preview().values(place)
        return "\n".join(["", *show_array("", values, np.get_printoptions()["threshold"])[1:]])


_values: ContextVar[_Values | None] = ContextVar("values", default=None)


@contextmanager
def showing(trace: Trace, arguments: Sequence[Array] | None) -> Iterator[None]:
    """Let the tensors of `trace` show what they hold for these arguments, if there are any."""
    token = _values.set(None if arguments is None else _Values(trace, arguments))
    try:
        yield
    finally:
        _values.reset(token)


def start_over() -> None:
    """Call this after changing ops that a print may have run already."""
    if values := _values.get():
        values._preview.cache_clear()


def _shown(value: Printable) -> str:
    try:
        if (place := value._place()) is None:
            raise Unknown("this view is dynamic or indirect; copy it to a tile and print that")
        if (values := _values.get()) is None:
            raise Unknown("neuron_mlir.trace takes only the shapes of its arrays")
        return value._describe() + values.text(place)
    except Unknown as reason:
        why = str(reason)
    except Error as error:
        why = "its kernel has ended" if error.code == "outside-kernel" else error.message
    return f"{value._describe()} <values not known: {why}>"


def _reachable() -> set[SSAValue]:
    """Asking the collector keeps tracing free of any bookkeeping."""
    kinds = {kind for base in Printable.__subclasses__() for kind in (base, *base.__subclasses__())}
    held = (value for value in gc.get_objects() if type(value) in kinds)
    return {value._storage for value in held if hasattr(value, "_storage")}


def _is_watched(frame: FrameType) -> bool:
    if is_internal(frame.f_globals):
        return False
    edits.notice(frame.f_code)
    return frame.f_lineno in _lines_that_print(frame.f_code.co_filename) or any(
        str(outer.f_globals.get("__name__")).startswith(_DEBUGGERS)
        for outer, _ in takewhile(_is_inside_kernel, traceback.walk_stack(frame))
    )


def _is_inside_kernel(entry: tuple[FrameType, int]) -> bool:
    """A script that runs under a debugger has that debugger's frames above its kernel too."""
    return not is_internal(entry[0].f_globals)


@edits.per_version
def _lines_that_print(file: str) -> frozenset[int]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # the file has changed, or is not plain Python
        return frozenset()
    return frozenset(
        line
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("print", "pprint")
        for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    )
