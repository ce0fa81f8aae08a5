"""Reading what upstream MLIR prints, where xDSL by itself cannot."""
