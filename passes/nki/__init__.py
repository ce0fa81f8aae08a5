"""Passes on the `nki` dialect."""
