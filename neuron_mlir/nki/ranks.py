"""`simulate_ranks`: calling a kernel once for each rank of a job."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from neuron_mlir import progress
from neuron_mlir.arch import Arch, get_target, overriding_target
from neuron_mlir.collectives.report import Report
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.driver.delivery import deliver_to_ranks
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import as_array
from neuron_mlir.driver.launch import executors
from neuron_mlir.driver.options import current_options, schedule_seed, using_options
from neuron_mlir.driver.program import Program, machine_of
from neuron_mlir.driver.ranks import Case, run_ranks, world_of
from neuron_mlir.limits import Limit
from neuron_mlir.machine.arguments import in_order
from neuron_mlir.nki.kernel import Kernel, as_kernel
from neuron_mlir.numerics.arrays import Array
from neuron_mlir.tracing.arguments import NKIObject
from neuron_mlir.tracing.kernels import bind_call, traced

_RUN_OPTIONS = ("schedule", "check", "mpi", "explain")


class Results(list[Any]):
    """What the kernel returns on each rank; None for the ranks of other processes."""

    report: Report
    """The algorithm of each collective, and why it is no other."""


@entry_point
def simulate_ranks(
    kernel: Callable[..., Any] | Program,
    args_per_rank: Iterable[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    arch: str | None = None,
    **options: Any,
) -> Results:
    """Run a kernel, or a compiled program, as one rank for each entry of `args_per_rank`.

    An entry is a tuple of arguments or a dict of keywords, and `kwargs` go to every rank. Ranks
    whose arguments differ only in the values of arrays share one compilation. docs/collectives.md
    lists the options, such as `algorithm="ring"`.
    """
    where = caller()
    run = {name: options.pop(name) for name in _RUN_OPTIONS if name in options}
    try:
        if isinstance(args_per_rank, Iterator):
            args_per_rank = list(islice(args_per_rank, Limit.ranks.most + 1))
        if not isinstance(args_per_rank, Sequence):
            raise Error("args_per_rank is a list, with the arguments of each rank", "bad-argument")
        if not isinstance(kwargs, Mapping | None):
            raise Error("kwargs is a dict, with keywords for every rank", "bad-argument")
        run["schedule"] = schedule_seed(run.get("schedule", current_options().schedule))
        target = None if arch is None else get_target(arch)
        with (
            using_options(dataclasses.replace(current_options(), **run)),
            overriding_target(target),
            progress.stage("preparing ranks"),
        ):
            cases = _Cases(kernel, args_per_rank, kwargs or {}, target)
            memories, report = run_ranks(world_of(len(args_per_rank)), cases.of, options, where)
    except Error as error:
        raise error.at(where) from None
    delivered = deliver_to_ranks(memories, cases.arguments, where)
    results = Results(map(delivered.get, range(len(args_per_rank))))
    results.report = report
    return results


@dataclasses.dataclass
class _Cases:
    kernel: Callable[..., Any] | Program
    args_per_rank: Sequence[Any]
    kwargs: Mapping[str, Any]
    arch: Arch | None
    arguments: dict[int, Sequence[Any]] = dataclasses.field(default_factory=dict)
    """Each rank's arrays, in the order of its program."""
    _compiled: list[tuple[object, Case]] = dataclasses.field(default_factory=list)

    def of(self, rank: int) -> Case:
        entry = self.args_per_rank[rank]
        if not isinstance(entry, tuple | list | Mapping):
            message = f"the arguments of rank {rank} are a {type(entry).__name__}"
            raise Error(f"{message}; give a tuple, as in (a,), or a dict", "bad-argument")
        args, named = ((), entry) if isinstance(entry, Mapping) else (tuple(entry), {})
        named = {**self.kwargs, **named}
        if isinstance(self.kernel, Program):
            machine = machine_of(self.kernel, self.arch)
            given = in_order(machine.interface, args, named)
            case = Case([machine], list(map(as_array, given, self.kernel.argument_names)), {})
        else:
            case = self._of_kernel(as_kernel(self.kernel), args, named)
        self.arguments[rank] = case.arrays
        return case

    def _of_kernel(self, kernel: Kernel, args: Sequence[Any], named: Mapping[str, Any]) -> Case:
        arrays: list[Array] = []

        def outline(array: Array, path: str) -> object:
            arrays.append(array)
            return _Outline(array.dtype, array.shape)

        call = bind_call(kernel.func, args, named, outline).arguments
        known = next((case for other, case in self._compiled if _is_same(call, other)), None)
        if known is None:
            module, _ = traced(kernel, args, named, kernel.target(), has_values=True)
            self._compiled.append((call, known := Case(executors(module), (), {})))
        return known._replace(arrays=arrays)


@dataclasses.dataclass
class _Outline:
    """All that a trace knows of an array."""

    dtype: object
    shape: tuple[int, ...]


def _is_same(one: Any, other: Any) -> bool:
    """Whether a trace cannot tell them apart, as it can 1 from True, or 0.0 from -0.0."""
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, dict):
        return _is_same(list(one.items()), list(other.items()))
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if (isinstance(one, NKIObject) or dataclasses.is_dataclass(type(one))) and hasattr(
        one, "__dict__"
    ):
        return _is_same(vars(one), vars(other))
    is_plain = isinstance(one, Number | str | bytes | range | np.generic | np.dtype)
    return is_plain and repr(one) == repr(other)
