"""From StableHLO to linalg."""
