"""Element types, strided views and the arithmetic of each operation on plain arrays."""
