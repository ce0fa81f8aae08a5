"""`cc_op_entry`: how the runtime tells the collective cores of an op. It holds no addresses."""

from collections.abc import Sequence
from enum import IntEnum

from neuron_mlir.collectives.planning import RINGS
from neuron_mlir.collectives.selection import Stage
from neuron_mlir.collectives.settings import PRECEDENCE
from neuron_mlir.wire.enums import Chaining
from neuron_mlir.wire.fields import U16, U32, Choice, Field, Format, Integer

ENTRY_BYTES = 8


class Pattern(IntEnum):
    """The runtime's `enc_pattern_t`."""

    ring = 0
    mesh = 1
    invalid = 2


_BIT = Integer(1)
_FLAGS = ("reporter", "ring_wait_complete", "ring_send_complete", "safe_mode", "unique_tensors")
_COMMON = (
    Field("cc_op", 0, _BIT),
    Field("algo_type", 1, Choice(Pattern, bits=4)),
    Field("algo_sub_type", 1, Integer(3), bit=4),
    Field("trigger_next", 1, _BIT, bit=7),
    *(Field(name, 2, _BIT, bit=bit) for bit, name in enumerate(_FLAGS)),
)
FORMATS = {
    Pattern.ring: Format("RING_ENTRY", *_COMMON, Field("channels", 4, U32)),
    Pattern.mesh: Format(
        "MESH_ENTRY", *_COMMON, Field("sema_shift_offset", 4, U16), Field("sema_mask", 6, U16)
    ),
}
_SUBTYPES = {
    Pattern.ring: RINGS,
    Pattern.mesh: sorted(set(PRECEDENCE[1:]).difference(RINGS)),
}


def entries(stages: Sequence[Stage], channels: range, chaining: Chaining, is_unique: bool) -> bytes:
    """One for each stage that runs. Each triggers the next, and the last of a chain reports."""
    packed = b""
    for number, stage in enumerate(stages, 1):
        is_last = number == len(stages) and chaining in (Chaining.none, Chaining.final)
        pattern = Pattern.ring if stage.algorithm in RINGS else Pattern.mesh
        values = {
            "cc_op": 1,
            "algo_type": pattern,
            "algo_sub_type": _SUBTYPES[pattern].index(stage.algorithm),
            "trigger_next": not is_last,
            "reporter": is_last,
            "unique_tensors": is_unique,
        }
        if pattern is Pattern.ring:
            values["channels"] = sum(1 << channel for channel in channels)
            values |= {"ring_wait_complete": 1, "ring_send_complete": 1}
        fields = FORMATS[pattern].fields
        word = sum(fields[name].kind.pack(v) << fields[name].shift for name, v in values.items())
        packed += word.to_bytes(ENTRY_BYTES, "little")
    return packed
