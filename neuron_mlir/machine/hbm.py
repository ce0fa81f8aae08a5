"""Device memory: the bytes of each variable, and the host's way in and out."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.arrays import Array, show_array, to_host
from neuron_mlir.numerics.operand import Bytes, Locate, Operand, fresh_memory, located
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.image import Interface, Result


class Hbm:
    """Holds copies of the arguments, so a run that fails leaves the caller's arrays alone."""

    def __init__(self, interface: Interface, arguments: Sequence[Array]) -> None:
        self.interface = interface
        _require_room(interface)
        given = interface.constants | dict(zip(interface.arguments, arguments, strict=True))
        self.variables: dict[int, Bytes] = {
            id: bytes_of(given[id]) if id in given else fresh_memory(variable.nbytes)
            for id, variable in interface.variables.items()
        }
        self._forget_writes({result.variable for result in interface.results} - given.keys())

    def _forget_writes(self, outputs: Iterable[int]) -> None:
        interface = self.interface
        self.written: set[int] = set()
        self._replaced: dict[int, Bytes] | None = None
        self._writes: dict[int, list[Locate]] = {id: [] for id in outputs}
        """Where each output has been written. Nobody looks unless it still holds fresh bytes."""
        self._filled = dict.fromkeys(interface.prints, 0)
        """How many bytes each printed variable has taken in its latest iteration."""
        self._iterations: dict[int, list[list[str]]] = {id: [] for id in interface.prints}
        """What it showed in the earlier ones."""

    def keep_start(self) -> None:
        """From here on, keep what `as_at_start` needs. Most runs never ask, so that is little."""
        self._replaced = {}

    def as_at_start(self) -> "Hbm":
        assert self._replaced is not None
        twin, given = copy(self), {*self.interface.constants, *self.interface.arguments}
        twin.variables = {
            id: self._replaced.get(id, memory).copy() if id in given else fresh_memory(len(memory))
            for id, memory in self.variables.items()
        }
        twin._forget_writes(self._writes)
        return twin

    def note_write(self, id: int, locate: Locate) -> None:
        """Call it before the bytes change."""
        if id not in self.written:
            self.written.add(id)
            is_given = id in self.interface.constants or id in self.interface.arguments
            if is_given and self._replaced is not None:
                self._replaced[id] = self.variables[id].copy()
        if id in self._writes:
            self._writes[id].append(locate)

    def before_printing(self, id: int, nbytes: int) -> None:
        """Bytes are about to land in a printed variable. If it is full, a loop has come round."""
        if self._filled[id] >= self.interface.variables[id].nbytes:
            self._iterations[id].append(self._shown(id, is_repeated=True))
            self._filled[id] = 0
        self._filled[id] += nbytes

    def check_outputs(self) -> None:
        """An output that is never written is an error, and one with gaps gets a warning."""
        for number, (id, view) in enumerate(self.interface.results):
            if id not in self._writes:
                continue
            name, where = self.interface.variables[id].name, self.interface.sources.get(id, ())
            subject = f"result {number}, {name!r},"
            if id not in self.written:
                raise Error(f"{subject} is returned but never written", "unwritten-output", where)
            cells = Operand.over(self.variables[id], view).cells
            if cells.max() == np.iinfo(cells.dtype).max and (gaps := self._gaps(id, view)).any():
                message = f"{subject} is partly unwritten: {describe_region(gaps)}"
                warn(message, "unwritten-output", where)

    def _gaps(self, id: int, view: View) -> NDArray[np.bool_]:
        unwritten = fresh_memory(len(self.variables[id]))
        for locate in self._writes[id]:
            located(locate, unwritten).fill(0)
        return np.asarray(Operand.over(unwritten, view).cells != 0)

    def results(self) -> list[Array]:
        arrays, hosts = map(self._read, self.interface.results), self.interface.host_results
        return [each.astype(hosts.get(n, each.dtype), copy=False) for n, each in enumerate(arrays)]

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
        for id, earlier in self._iterations.items():
            if id in self.written:
                yield from chain(*earlier, self._shown(id, is_repeated=bool(earlier)))

    def _shown(self, id: int, *, is_repeated: bool) -> list[str]:
        _, dtype, shape = self.interface.variables[id]
        heading = (
            self.interface.prints[id]
            + f" (iteration {len(self._iterations[id]) + 1})" * is_repeated
        )
        values = self._read(Result(id, View.dense(dtype, shape)))
        return list(show_array(heading, values, np.get_printoptions()["threshold"]))

    def _read(self, result: Result) -> Array:
        cells = Operand.over(self.variables[result.variable], result.view).cells
        return to_host(cells.copy(), result.view.dtype)


def describe_region(chosen: NDArray[np.bool_]) -> str:
    """How many elements are chosen, and the box around them."""
    axes = range(chosen.ndim)
    spans = (np.flatnonzero(chosen.any(axis=tuple(set(axes) - {axis}))) for axis in axes)
    box = ", ".join(f"{span[0]}:{span[-1] + 1}" for span in spans)
    return f"{np.count_nonzero(chosen)} of {chosen.size} elements, within [{box}]"


def _require_room(interface: Interface) -> None:
    sizes = {id: variable.nbytes for id, variable in interface.variables.items()}
    if (total := sum(sizes.values())) > Limit.tensor_bytes.most:
        largest = max(sizes, key=sizes.__getitem__)
        name, dtype, shape = interface.variables[largest]
        problem = (
            f"the tensors in HBM, of which {name!r} is {dtype}{list(shape)}, take {total:,} bytes"
        )
        raise Limit.tensor_bytes.exceeded(problem).at(interface.sources.get(largest, ()))


def bytes_of(array: Array) -> Bytes:
    return np.array(array, order="C").reshape(-1).view(np.uint8)
