"""Printing `nki` IR as NKI Python."""

from neuron_mlir.passes.nki.python.target import NkiPythonTarget

__all__ = ["NkiPythonTarget"]
