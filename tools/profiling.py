"""neuron-run's --profile, --trace and --report."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from neuron_mlir.collectives.topology import ALONE, Seat
from neuron_mlir.diagnostics import Error
from neuron_mlir.driver.options import current_options, for_rank
from neuron_mlir.sources import SourceLine

if TYPE_CHECKING:
    from neuron_mlir.machine.schedules import Branches
    from neuron_mlir.timing.estimate import Estimate
    from neuron_mlir.wire.image import Image


def add_profiling_options(parser: argparse.ArgumentParser) -> None:
    about = "IR or a program with no -i, -o or --expect is timed without being run"
    add = parser.add_argument_group("estimated time on the chip", about).add_argument
    add("--profile", action="store_true", help="print how long each kernel would take, and why")
    add("--trace", type=Path, metavar="FILE", help="write the timeline, for ui.perfetto.dev")
    add("--report", type=Path, metavar="FILE.html", help="write a page with timeline and memory")
    add("--trips", type=int, metavar="N", help="without a run: passes of loops that depend on data")


class Profiler:
    """Reports each distinct run once. The second goes to `NAME.2.html`, and so on."""

    def __init__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, *, is_script: bool
    ) -> None:
        self._args = args
        self._seen: set[bytes] = set()
        self._is_wanted = bool(args.profile or args.trace or args.report)
        self._needs_run = bool(is_script or args.input or args.output or args.expect)
        if self._is_wanted and args.level == "nki":
            parser.error("--profile, --trace and --report time the bundles, so drop --level nki")
        if args.trips is not None and (self._needs_run or not self._is_wanted):
            parser.error("--trips is for timing IR or a program without running it")
        if self._is_wanted and not self._needs_run and (args.check or args.check_lowering):
            parser.error("--check and --check-lowering need a run, so give the inputs with -i")
        for output in filter(None, (args.trace, args.report)):
            if Path(os.path.realpath(output)).suffix.lower() in (".py", ".mlir", ".nprog"):
                parser.error(f"--trace and --report name a file to write, so not {output}")

    def run(self, command: Callable[[], int]) -> int:
        """Run the command, or only time its file if that needs no run."""
        if not self._is_wanted:
            return command()
        where = (SourceLine(self._args.file),)
        if self._needs_run:
            if not (status := command()) and not self._seen:
                raise Error("this ran no kernel as bundles, so nothing was timed", "usage", where)
            return status
        from neuron_mlir.driver.program_files import image_of_file

        try:
            seat = Seat(0, current_options().settings({}))
            self(image_of_file(for_rank(self._args.file, 0), self._args.arch), None, seat)
        except Error as error:
            raise error.at(where) from None
        return 0

    def __call__(self, image: "Image", branches: "Branches | None", seat: Seat = ALONE) -> None:
        if not self._is_wanted or (key := _fingerprint(image, branches, seat)) in self._seen:
            return
        from neuron_mlir.timing.estimate import Estimate
        from neuron_mlir.timing.simulation import simulate

        self._seen.add(key)
        if self._args.mpi and seat.rank:  # the processes would write over each other
            return
        trace = self._claimed(self._args.trace, "--trace")
        report = self._claimed(self._args.report, "--report")
        estimate = Estimate(simulate(image, branches, self._args.trips, seat))
        for warning in estimate.warnings:
            warning.issue()
        if self._args.profile:
            self._print(estimate)
        if trace:
            estimate.save_trace(trace)
        if report:
            estimate.save_report(report)

    def _print(self, estimate: "Estimate") -> None:
        if self._args.format == "json":
            print(json.dumps(estimate.as_dict()))
        elif sys.stdout.isatty():
            from rich.console import Console

            Console().print(estimate, "")
        else:
            print(estimate, end="\n\n")

    def _claimed(self, path: Path | None, flag: str) -> Path | None:
        """The file for the latest run, which must have no other use."""
        if path is None:
            return None
        if (number := len(self._seen)) > 1:
            path = path.with_name(f"{path.stem}.{number}{path.suffix}")
        current_options().files.writes(path, flag)
        return path


def _fingerprint(image: "Image", branches: "Branches | None", seat: Seat) -> bytes:
    digest = sha256(repr((image.interface.name, image.arch, branches, seat.settings)).encode())
    for core in image.cores:
        digest.update(repr((core.queues, core.replica_groups)).encode())
        for stream in core.streams.values():
            digest.update(stream)
    return digest.digest()
