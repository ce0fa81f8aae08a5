"""Passes on the `isa` dialect."""
