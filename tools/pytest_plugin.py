"""`pytest --neuron`: run a suite of NKI tests as it is.

pytest loads this module in every run, so it imports nothing more until the flag is given.
"""

import argparse
import os
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

import neuron_mlir

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

    from neuron_mlir.collectives.topology import Seat
    from neuron_mlir.machine.schedules import Branches
    from neuron_mlir.wire.image import Image


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("neuron-mlir", "each of these implies --neuron").addoption
    add("--neuron", action="store_true", help="make `import nki` give neuron-mlir's")
    add("--neuron-arch", metavar="CHIP", help="the chip: trn1, trn2 or trn3 (the default)")
    check = {"dest": "neuron_check", "default": None}
    add("--neuron-check", action="store_true", help="make races and the like errors", **check)
    add("--neuron-no-check", action="store_false", help="skip the run-time checks", **check)
    add("--neuron-profile", action="store_true", help="estimate each kernel's time on the chip")


def _is_wanted(options: argparse.Namespace) -> bool:
    is_implied = options.neuron_arch or options.neuron_profile or options.neuron_check is not None
    return bool(options.neuron or is_implied)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The first moment that options are known, and before a `conftest.py` can import `nki`."""
    if not _is_wanted(options := early_config.known_args_namespace):
        return
    from neuron_mlir.arch import default_target, exporting_target, get_target, overriding_target
    from neuron_mlir.driver.options import RunOptions, using_options

    neuron_mlir.install_nki()
    early_config.add_cleanup((stack := ExitStack()).close)
    if "NKI_SIMULATOR" not in os.environ:  # suites read it to learn that there is no device
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("NKI_SIMULATOR", "1")
    try:
        arch = get_target(options.neuron_arch) if options.neuron_arch else default_target()
    except neuron_mlir.Error as error:
        raise pytest.UsageError(error.message) from None
    if options.neuron_arch:
        stack.enter_context(overriding_target(arch))
        stack.enter_context(exporting_target(arch))
    run = RunOptions(check=options.neuron_check)
    if options.neuron_profile:
        early_config.pluginmanager.register(profiles := _Profiles())
        run = replace(run, after_run=profiles.add)
    stack.enter_context(using_options(run))


def pytest_report_header(config: pytest.Config) -> list[str]:
    if not _is_wanted(config.option):
        return []
    from neuron_mlir.arch import default_target

    return [f"neuron-mlir: NKI kernels run on a simulated {default_target()}"]


class _Profiles:
    """Estimates travel in each test's report, so that those of xdist's workers arrive too."""

    _TITLE = "estimated time on the chip"

    def __init__(self) -> None:
        self._new: dict[str, None] = {}
        self._shown: list[tuple[str, str]] = []

    def add(self, image: "Image", branches: "Branches", seat: "Seat | None" = None) -> None:
        from neuron_mlir.collectives.topology import ALONE
        from neuron_mlir.timing.estimate import Estimate
        from neuron_mlir.timing.simulation import simulate

        if seat is None or not seat.rank:
            estimate = Estimate(simulate(image, branches, None, seat or ALONE))
            self._new[str(estimate)] = None
            for warning in estimate.warnings:
                warning.issue()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        report.sections += [(self._TITLE, text) for text in self._new]
        self._new.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        own = (text for title, text in report.sections if title == self._TITLE)
        self._shown += [(report.nodeid, text) for text in own]

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        for test, text in self._shown:
            terminalreporter.section(f"{self._TITLE}: {test}", "-")
            terminalreporter.line(text)
