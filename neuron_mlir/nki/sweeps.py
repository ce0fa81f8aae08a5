"""Estimating a kernel for every combination of its constant arguments."""

import multiprocessing
import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from enum import Enum
from functools import partial
from itertools import islice, product
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from rich.table import Column, Table
from rich.text import Text

from neuron_mlir.arch import get_target
from neuron_mlir.diagnostics import Error, KernelWarning, caller
from neuron_mlir.driver.compiler import compile
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.limits import Limit
from neuron_mlir.nki.kernel import Kernel, as_kernel, trace
from neuron_mlir.sources import SourceLine
from neuron_mlir.timing.paths import Trips, check_trips
from neuron_mlir.timing.reports.terminal import as_plain_text
from neuron_mlir.timing.reports.words import show_line, show_time
from neuron_mlir.tracing.kernels import without_data

_Outcome = tuple[float | None, str, tuple[str, ...]]
_JOBS: list[Callable[[], _Outcome]] = []
"""Only a worker has any."""


class Trial(NamedTuple):
    choice: dict[str, Any]
    seconds: float | None
    """None if it was refused."""
    reason: str
    """Its bottleneck, or why it was refused."""
    warnings: tuple[str, ...] = ()
    """Their codes."""


@entry_point
def sweep(
    kernel: Callable[..., Any],
    args: Sequence[Any],
    choices: Mapping[str, Iterable[Any]],
    *,
    arch: str | None = None,
    trips: Trips = None,
) -> list[Trial]:
    """Estimate `kernel(*args, **choice)` for each combination of `choices`, on all processors.

    It prints a table, and returns the trials with the fastest first and the refused ones last.
    Only the shapes and the dtypes of arrays matter. `trips` is as for `Program.estimate`.
    """
    try:
        check_trips(trips)
        launched = as_kernel(kernel)
        target = launched.target() if arch is None else get_target(arch)
        if not isinstance(args, tuple | list):
            raise Error("sweep takes the kernel's arguments as a tuple", "bad-argument")
        combinations = _combinations(choices)
        calls = [without_data(launched.func, args, choice) for choice in combinations]
    except Error as error:
        raise error.at(caller()) from None
    outcomes = _in_parallel([partial(_attempt, launched, *c, target.name, trips) for c in calls])
    trials = [Trial(c, *outcome) for c, outcome in zip(combinations, outcomes, strict=True)]
    trials.sort(key=lambda trial: inf if trial.seconds is None else trial.seconds)
    print(_report(trials))
    return trials


def _in_parallel(jobs: list[Callable[[], _Outcome]]) -> list[_Outcome]:
    """Workers are forked, since a fresh one would lack what the caller has set in its modules."""
    workers, context = min(os.cpu_count() or 1, len(jobs)), multiprocessing.get_context("fork")
    with (
        ProcessPoolExecutor(workers, context, _JOBS.extend, (jobs,)) as pool,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r".*fork\(\)")  # of threads, which no worker needs
        return list(pool.map(_do, range(len(jobs))))


def _do(number: int) -> _Outcome:
    return _JOBS[number]()


def _combinations(choices: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    if not isinstance(choices, Mapping):
        raise Error("choices is a dict, with the values to try for each argument", "bad-argument")
    values, most = {}, Limit.trials.most
    for name, given in choices.items():
        is_several = np.iterable(given) and not isinstance(given, str)
        values[name] = list(islice(given, most + 1)) if is_several else []
        if not values[name]:
            raise Error(
                f"the choices for {name!r} are a list of values, not {given!r}", "bad-argument"
            )
    Limit.trials.require(prod(map(len, values.values())), "these choices combine into at least")
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def _attempt(
    kernel: Kernel, args: Sequence[Any], kwargs: Mapping[str, Any], arch: str, trips: Trips
) -> _Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", KernelWarning)
        try:
            estimate = compile(trace(kernel, args, kwargs, arch=arch)).estimate(trips=trips)
        except Error as error:
            return (
                None,
                f"{show_line(next(iter(error.stack), None))}: {error.message} [{error.code}]",
                (),
            )
        except Exception as failure:  # the kernel's own, such as an assertion about its tiling
            frame = traceback.extract_tb(failure.__traceback__)[-1]
            where = show_line(SourceLine(frame.filename, frame.lineno or 0))
            return None, f"{where}: {type(failure).__name__}: {str(failure) or frame.line}", ()
    codes = (each.message.code for each in caught if isinstance(each.message, KernelWarning))
    return estimate.seconds, estimate.bottleneck, tuple(dict.fromkeys(codes))


def _report(trials: Sequence[Trial]) -> str:
    names = list(trials[0].choice)
    timed, refused = (
        Table(*(Column(Text(heading)) for heading in headings), box=None, pad_edge=False)
        for headings in ([*names, "time", "bottleneck", "warnings"], [*names, "refused because"])
    )
    for choice, seconds, reason, codes in trials:
        cells = [*map(_shown, choice.values())]
        if seconds is None:
            refused.add_row(*map(Text, [*cells, reason]))
        else:
            timed.add_row(*map(Text, [*cells, show_time(seconds * 1e9), reason, ", ".join(codes)]))
    return "\n\n".join(as_plain_text(table) for table in (timed, refused) if table.rows)


def _shown(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    return f"{value.dtype}{list(value.shape)}" if getattr(value, "shape", ()) else str(value)
