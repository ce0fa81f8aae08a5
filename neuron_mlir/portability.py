"""What runs here although the vendor's toolchain refuses it."""

from typing import NamedTuple

from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.sources import Stack

LANGUAGE_GUIDE = "the NKI language guide"
MIGRATION_GUIDE = "the NKI migration guide"
RELEASE_NOTES = "the NKI release notes"
API_REFERENCE = "the NKI API reference"
ACCESS_PATTERNS = "the NKI guide to access patterns"
REPORTS = "users' reports from hardware"

LEGACY_MODULE = "neuron.legacy"
"""The attribute of a module traced from NKI 0.1, which the current compiler never sees."""

NO_CONSTANTS = ("bool", "float8_e3m4", "float8_e4m3")
"""The dtypes that the vendor's `shared_constant` does not list."""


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
