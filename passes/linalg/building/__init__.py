"""Writing linalg as one would write NumPy. The importers of PyTorch and StableHLO share it."""
