"""What runs here although the vendor's toolchain refuses it."""

from typing import NamedTuple

from neuron_mlir.diagnostics import KernelWarning, Stack


class Restriction(NamedTuple):
    """A rule of the vendor's that a kernel breaks."""

    problem: str
    source: str
    """Where the rule is stated or was reported, such as "the NKI language guide"."""
    instead: str
    """The portable spelling, as an instruction to the author."""

    def warning(self, stack: Stack = ()) -> KernelWarning:
        warning = KernelWarning(f"{self.problem}; {self.instead}", "not-portable", stack)
        return warning.noting(f"the rule comes from {self.source}")
