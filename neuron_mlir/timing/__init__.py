"""The timing model: when each bundle of an `Image` would run. It touches no tensor."""
