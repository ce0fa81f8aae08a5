"""The passes, one to a file. `pipeline.py` lists them in order."""
