"""Evaluating the vendor's activation tables, in which a function is a series of cubics.

The layout and the steps are those that the crucible-notes wiki describes. The chip's rounding
within a cubic is not public, so this gives its errors but not its last bits.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.casts import Floats, float_of

_WORDS, _FRACTION_BITS, _BIAS = 8, 23, 127


@dataclass(frozen=True)
class SegmentTables:
    """The three files of one set."""

    segments: bytes
    controls: bytes
    profiles: bytes

    def apply(self, code: int, x: Floats) -> Floats:
        """The function with this code."""
        try:
            return self._evaluated(self._functions[code], x)
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
            message = f"the program's activation table is malformed, or lacks function {code}"
            raise Error(message, "bad-program") from None

    @cached_property
    def _functions(self) -> dict[int, dict[str, Any]]:
        return {each["func_id"]: each for each in json.loads(self.profiles)["profile_meta_data"]}

    def _evaluated(self, profile: dict[str, Any], x: Floats) -> Floats:
        is_ordinary = np.isfinite(x) & (x != 0)
        v = np.where(is_ordinary, x, np.float32(1))
        if profile["symmetry_opt_en"]:
            v = -np.abs(v) if profile["symmetry_opt_use_neg_region"] else np.abs(v)
        chosen = np.empty(v.shape, np.intp)
        for side, here in (("pos", v > 0), ("neg", v < 0)):
            chosen[here] = self._segments_of(np.abs(v[here]), profile, side)
        rows = np.frombuffer(self.segments, "<f4").reshape(-1, _WORDS)[chosen].astype(np.float64)
        t = v - rows[..., 4]
        y = rows[..., 0] + t * (rows[..., 1] + t * (rows[..., 2] + t * rows[..., 3]))
        mirrored = (-y if profile["sym_invert_sign_point"] else y) + float_of(
            profile["symmetry_point"]
        )
        y = np.where(np.signbit(v) != np.signbit(x), mirrored, y)
        specials = {"zero": x == 0, "pinf": x == np.inf, "ninf": x == -np.inf, "nan": np.isnan(x)}
        results = [float_of(profile[f"f{name}_result"]) for name in specials]
        return np.select(list(specials.values()), results, y).astype(np.float32)

    def _segments_of(self, sizes: Floats, profile: dict[str, Any], side: str) -> NDArray[np.intp]:
        bits = sizes.view(np.uint32).astype(np.intp)
        exponents = bits >> _FRACTION_BITS
        large = profile[f"large_{side}_signal_exp_threshold"] << _FRACTION_BITS
        is_large = bits >= large + profile[f"large_{side}_signal_mantissa_threshold"]
        is_small = exponents < profile[f"small_{side}_signal_exp_threshold"]
        ends = (profile[f"{side}_{end}_signal_pwl_control"] for end in ("small", "large"))
        chosen: NDArray[np.intp] = np.where(is_small, *ends)
        inner = ~(is_small | is_large)
        first = profile[f"pwl_control_base_{side}"] - _BIAS - profile["exp_offset"]
        words = np.frombuffer(self.controls, "<u4")[::_WORDS][first + exponents[inner]].astype(
            np.intp
        )
        start, shift, count = words & 0x7FF, words >> 11 & 0x1F, words >> 16 & 0xFF
        chosen[inner] = start + (bits[inner] >> shift & (1 << count) - 1)
        return chosen
