"""Whether the Tensor engine runs at its full rate.

The chip looks at the window just past, on a grid whose phase no program knows. A condition that
holds is thus noticed half a window later on average, which is what this assumes. An estimate
therefore does not jump when a small change moves the work against the grid.
"""

from collections import deque

from neuron_mlir.timing.speeds import Throttle

_SLICES = 8


class Governor:
    def __init__(self, throttle: Throttle) -> None:
        self._throttle, self._slice_ns = throttle, throttle.window_ns / _SLICES
        self._window = deque([0.0] * _SLICES, maxlen=_SLICES)
        """How long matmuls were in flight in each of the last slices."""
        self._slice_end, self._covered = self._slice_ns, 0.0
        self._reached = 0.0
        """When the last matmul ends. `_covered` counts up to that, even past the slice's end."""
        self._streak = 0
        self._is_throttled = True

    def is_throttled(self, now: float) -> bool:
        """For a matmul that starts now. Times never go back."""
        settled = max(self._reached, self._slice_end) + 2 * self._throttle.window_ns
        while self._slice_end <= min(now, settled):
            self._close_slice()
        if self._slice_end <= now:  # the rest of a long pause changes nothing
            self._slice_end = now + self._slice_ns
        return self._is_throttled

    def note(self, start: float, end: float) -> None:
        self._covered += max(end - max(start, self._reached), 0)
        self._reached = max(end, self._reached)

    def _close_slice(self) -> None:
        beyond = max(self._reached - self._slice_end, 0)
        self._window.append(self._covered - beyond)
        self._slice_end, self._covered = self._slice_end + self._slice_ns, beyond
        window_ns, lifts_above, returns_below = self._throttle
        share = sum(self._window) / window_ns
        is_due = share > lifts_above if self._is_throttled else share < returns_below
        self._streak = self._streak + 1 if is_due else 0
        if self._streak == _SLICES // 2:
            self._streak, self._is_throttled = 0, not self._is_throttled
