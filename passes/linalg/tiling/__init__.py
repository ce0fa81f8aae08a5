"""From terms to instructions: a plan for the whole graph, and then its tiles on demand."""
