"""The NEFF files that the vendor's compiler makes."""
