"""Checked runs: races, data that nothing wrote, and values that the chip would treat otherwise."""

from neuron_mlir.machine.checks.replay import run_checked

__all__ = ["run_checked"]
