"""A timeline and its summary, for the terminal, for Perfetto and as a web page."""
