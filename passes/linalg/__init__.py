"""From upstream `linalg` to the `nki` level."""
