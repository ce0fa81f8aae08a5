"""PyTorch and JAX: their models, their arrays and their devices."""
