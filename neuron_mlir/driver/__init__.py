"""Compiling modules into programs, and running them."""
