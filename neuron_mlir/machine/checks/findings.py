"""What the checks of a run find: the first of each kind on each line, by each path of calls."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

from neuron_mlir.diagnostics import Error, Errors, KernelWarning
from neuron_mlir.machine.checks.spaces import Site
from neuron_mlir.machine.execution import in_iterations

Finding = Error | KernelWarning
"""An error is a warning too, unless the caller has asked for the checks."""


class Findings:
    def __init__(self) -> None:
        self.found: dict[tuple[str, object], Finding] = {}

    def add(self, code: str, site: Site, describe: Callable[[], Finding]) -> None:
        """`describe` is called only for news, since a fault in a loop may recur very often."""
        if (key := (code, site.source or (site.core, site.engine, site.bundle))) not in self.found:
            self.found[key] = in_iterations(describe(), site.iterations)

    def report(self, failure: Error | None, *, is_strict: bool) -> None:
        """Issue the warnings, and raise any errors together with what ended the run."""
        found = [
            finding
            for (code, place), finding in self.found.items()
            if code != "duplicate-write" or ("race", place) not in self.found
        ]
        errors = [each for each in found if is_strict and isinstance(each, Error)]
        errors[Errors.MOST :] = filter(None, [failure])
        # A filter may make a warning an exception, which must not hide the errors.
        with suppress(KernelWarning) if errors else nullcontext():
            for finding in found:
                if not (is_strict and isinstance(finding, Error)):
                    warning = KernelWarning(finding.message, finding.code, finding.stack)
                    warning.notes = finding.notes
                    warning.issue()
        if errors:
            errors[0].others += tuple(errors[1:])
            raise errors[0] from None
