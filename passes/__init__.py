"""The passes, one to a file. `catalogue.py` lists them in order."""
