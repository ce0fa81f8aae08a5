"""Passes on the `bir` dialect."""
