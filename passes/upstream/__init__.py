"""From upstream MLIR's loops, integers, views and calls to straight `nki`."""
