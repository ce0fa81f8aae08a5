"""Passes on the `penguin` dialect."""
