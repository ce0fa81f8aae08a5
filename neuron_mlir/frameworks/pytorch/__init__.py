"""Models of PyTorch as linalg. Only `importer`, `backend` and `kernels` need PyTorch itself."""
