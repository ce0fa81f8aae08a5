"""`baremetal`, `benchmark` and `profile`, which ran a kernel on a chip. Here they estimate."""

import copy
import functools
import sys
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from neuron_mlir.collectives.topology import ALONE, Seat
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.driver.options import current_options, using_options
from neuron_mlir.machine.schedules import Branches
from neuron_mlir.timing.estimate import Estimate
from neuron_mlir.timing.simulation import simulate
from neuron_mlir.tracing.trace import is_tracing
from neuron_mlir.wire.container import write_image
from neuron_mlir.wire.image import Image

_PERCENTILES = (0, 1, 10, 25, 50, 90, 99, 100)
_PROFILE_FILES = {"save_neff_name": "file.neff", "save_trace_name": "profile.ntff"}


class Latency:
    """The timing model has no noise, so every percentile is the same."""

    def __init__(self, microseconds: float) -> None:
        self._microseconds = microseconds

    def get_latency_percentile(self, percentile: float) -> float:
        if not 0 <= percentile <= 100:
            raise Error(f"a percentile is 0 to 100, not {percentile}", "bad-argument", caller())
        return self._microseconds


class BenchmarkResult:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self.microseconds = (estimate.seconds + estimate.launch_seconds) * 1e6
        self.nc_latency = self.latency = Latency(self.microseconds)
        table = dict.fromkeys(map(str, _PERCENTILES), self.microseconds)
        self.full_results = {"latency": table, "nc_latency": table}


class Measured:
    """A kernel whose calls are timed. It shares `benchmark_result` with its `kernel[grid]`."""

    def __init__(self, kernel: Any, launcher: str, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, kernel, updated=())
        self.kernel, self._launcher, self._options = kernel, launcher, options
        self._latest = SimpleNamespace(result=None)

    @property
    def benchmark_result(self) -> BenchmarkResult | None:
        result: BenchmarkResult | None = self._latest.result
        return result

    @property
    def func(self) -> Any:
        return self.kernel.func

    def around(self, kernel: Any) -> "Measured":
        other = copy.copy(self)
        other.kernel = kernel
        return other

    def __getitem__(self, grid: Any) -> "Measured":
        return self.around(self.kernel[grid])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return self.kernel(*args, **kwargs)
        options = current_options()

        def observe(image: Image, branches: Branches, seat: Seat = ALONE) -> None:
            options.after_run(image, branches, seat)
            self._report(image, Estimate(simulate(image, branches, None, seat)))

        if self._launcher == "baremetal" and not any(map(self._options.get, _PROFILE_FILES)):
            return self.kernel(*args, **kwargs)
        with using_options(replace(options, after_run=observe, use_reference=False)):
            return self.kernel(*args, **kwargs)

    def _report(self, image: Image, estimate: Estimate) -> None:
        self._latest.result = result = BenchmarkResult(estimate)
        _say_once("latencies are estimates of the timing model, and nothing has run on a chip")
        if self._launcher == "benchmark":
            name = image.interface.name
            print(f"{name}: about {result.microseconds:.1f} us on {image.arch}")
        elif self._launcher == "profile":
            print(estimate)
        self._save(image, estimate)

    def _save(self, image: Image, estimate: Estimate) -> None:
        """Scripts go on to move these files, so they must exist."""
        names = {**(_PROFILE_FILES if self._launcher == "profile" else {}), **self._options}
        folder = Path(self._options.get("working_directory") or "")
        program, trace = (names.get(option) and folder / names[option] for option in _PROFILE_FILES)
        if program and program.is_file() and not zipfile.is_zipfile(program):
            _say_once(f"{program} is not one of ours, so it is kept and no file is saved")
            return
        for path, write in (
            (program, functools.partial(write_image, image)),
            (trace, estimate.save_trace),
        ):
            if path:
                _say_once("save_neff_name gets a .nprog, and save_trace_name a trace for Perfetto")
                with suppress(OSError):  # writing reports it
                    path.parent.mkdir(parents=True, exist_ok=True)
                write(path)


@functools.cache
def _say_once(message: str) -> None:
    sys.stdout.flush()
    print(f"neuron-mlir: note: {message}", file=sys.stderr)


def launchers(as_kernel: Callable[[Any, dict[str, Any]], Any]) -> list[Callable[..., Any]]:
    """For one API, which says what a plain function and the options mean."""

    def launcher(name: str, summary: str) -> Callable[..., Any]:
        def decorate(kernel: Any = None, **options: Any) -> Any:
            kernel = options.pop("func", kernel)
            if kernel is None:
                return functools.partial(decorate, **options)
            return Measured(as_kernel(kernel, options), name, options)

        decorate.__name__ = decorate.__qualname__ = name
        decorate.__doc__ = summary
        return decorate

    return [
        launcher("baremetal", "A kernel that runs as any other does, and can save its files."),
        launcher("benchmark", "A kernel whose calls leave an estimate in `benchmark_result`."),
        launcher("profile", "A kernel whose calls print an estimate, and save its timeline."),
    ]
