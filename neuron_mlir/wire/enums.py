"""The enumerated bytes of a bundle."""

from enum import IntEnum, IntFlag

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType, Kind


class Tag(IntEnum):
    """A dtype on the wire."""

    invalid = 0
    uint64 = 1
    int8 = 2
    uint8 = 3
    int16 = 4
    uint16 = 5
    bf16 = 6
    fp16 = 7
    int32 = 8
    uint32 = 9
    fp32 = 10
    fp32r = 11
    int64 = 12
    fp8_e3 = 13
    fp8_e4 = 14
    fp8_e5 = 15
    fp4_e2 = 16


TAG_DTYPES: dict[int, DType] = {
    Tag.int8: DType.int8,
    Tag.uint8: DType.uint8,
    Tag.int16: DType.int16,
    Tag.uint16: DType.uint16,
    Tag.bf16: DType.bfloat16,
    Tag.fp16: DType.float16,
    Tag.int32: DType.int32,
    Tag.uint32: DType.uint32,
    Tag.fp32: DType.float32,
    Tag.fp32r: DType.tfloat32,
    Tag.fp8_e3: DType.float8_e3m4,
    Tag.fp8_e4: DType.float8_e4m3,
    Tag.fp8_e5: DType.float8_e5m2,
}
MX_DTYPES: dict[int, DType] = {
    Tag.fp8_e4: DType.float8_e4m3fn_x4,
    Tag.fp8_e5: DType.float8_e5m2_x4,
    Tag.fp4_e2: DType.float4_e2m1fn_x4,
}
"""What a tag means in an MX descriptor."""
INDEX_TAG = Tag.uint32
"""The entries of an indirect operand's index."""
WIDE_TAGS = (Tag.uint64, Tag.int64)
TAG_SIZES = {tag: dtype.size for tag, dtype in TAG_DTYPES.items()} | dict.fromkeys(WIDE_TAGS, 8)
INTEGER_TAGS = frozenset(tag for tag, dtype in TAG_DTYPES.items() if dtype.is_integer)
FLOAT_TAGS = frozenset(TAG_DTYPES) - INTEGER_TAGS - {Tag.fp32r}

_TAGS = {dtype: Tag(tag) for tag, dtype in TAG_DTYPES.items()} | dict.fromkeys(
    FP8_FORMS, Tag.fp8_e4
)


def output_tag(dtype: DType) -> Tag:
    """The tag for writing `dtype`. Types without a tag travel as their bits."""
    return _TAGS[dtype if dtype in _TAGS else dtype.bits]


def input_tag(dtype: DType) -> Tag:
    """The tag for reading `dtype`, or copying it unchanged: stored tfloat32 reads as float32."""
    return Tag.fp32 if dtype is DType.tfloat32 else output_tag(dtype)


def mx_tag(dtype: DType) -> int:
    """The tag of MX containers. No other type has one, and the validators refuse `invalid`."""
    return next((tag for tag, packed in MX_DTYPES.items() if packed is dtype), Tag.invalid)


class Alu(IntEnum):
    """An operator. A name without its suffix is the `AluOp` that it computes."""

    bypass = 0x00
    invert = 0x01
    left_shift_arithmetic = 0x02
    arithmetic_right_shift = 0x03
    add = 0x04
    subtract = 0x05
    multiply = 0x06
    divide = 0x07
    maximum = 0x08
    minimum = 0x09
    bitwise_and = 0x0A
    bitwise_or = 0x0B
    bitwise_xor = 0x0C
    logical_and = 0x0D
    logical_or = 0x0E
    logical_xor = 0x0F
    left_shift = 0x10
    right_shift = 0x11
    equal = 0x12
    greater = 0x13
    greater_equal = 0x14
    less_equal = 0x15
    less = 0x16
    abs_diff = 0x17
    not_equal = 0x18
    abs = 0x19
    power = 0x1A
    mod = 0x1B
    crc32 = 0x1C
    rsqrt = 0x1D
    abs_max = 0x20
    abs_min = 0x21
    relu = 0x22
    square = 0x23
    add_int = 0xC4
    multiply_int = 0xC5
    subtract_int = 0xC6
    divide_int = 0xC7
    mod_int = 0xC8
    equal_int = 0xC9
    not_equal_int = 0xCA
    abs_max_signed = 0xCB
    abs_min_signed = 0xCC
    abs_diff_signed = 0xCD
    maximum_signed = 0xCF
    minimum_signed = 0xD0
    greater_signed = 0xD1
    greater_equal_signed = 0xD2
    less_equal_signed = 0xD3
    less_signed = 0xD4
    maximum_unsigned = 0xD5
    minimum_unsigned = 0xD6
    greater_unsigned = 0xD7
    greater_equal_unsigned = 0xD8
    less_equal_unsigned = 0xD9
    less_unsigned = 0xDA
    multiply_unsigned = 0xDB
    divide_unsigned = 0xDC
    mod_unsigned = 0xDD

    @property
    def generation(self) -> int:
        """The first generation that has it."""
        if Alu.abs_max <= self <= Alu.square:
            return 4
        return 3 if self > Alu.subtract_int else 2

    @property
    def integer_kinds(self) -> tuple[Kind, ...]:
        """For exact integer arithmetic, the signs it works on; otherwise empty."""
        return _INTEGER_SUFFIXES.get(self.name.rpartition("_")[2], ())

    @property
    def meaning(self) -> AluOp | None:
        """What it computes, or None for the few that NKI cannot ask for."""
        suffixed = self.integer_kinds or self is Alu.left_shift_arithmetic
        return AluOp.__members__.get(self.name.rpartition("_")[0] if suffixed else self.name)


_INTEGER_SUFFIXES: dict[str, tuple[Kind, ...]] = {
    "int": (Kind.SIGNED, Kind.UNSIGNED),
    "signed": (Kind.SIGNED,),
    "unsigned": (Kind.UNSIGNED,),
}

BITVEC_OPS = frozenset({Alu.bypass, *(op for op in Alu if op.meaning and op.meaning.is_bitvec)})
GPSIMD_ONLY_OPS = frozenset({Alu.power, Alu.rsqrt, *(op for op in Alu if op.integer_kinds)})
GENERAL_OPS = frozenset(
    op for op in Alu if op.meaning and not op.meaning.is_bitvec and op not in GPSIMD_ONLY_OPS
)
"""The float32 operators that every arithmetic instruction takes."""


def integer_form(op: AluOp, kind: Kind, generation: int) -> Alu | None:
    """The exact form of `op` for integers of this sign, if the generation has one."""
    forms = (code for code in Alu if code.meaning is op and kind in code.integer_kinds)
    return next((code for code in forms if code.generation <= generation), None)


class WaitMode(IntEnum):
    """What a bundle waits for before it issues: `semaphore <mode> value`, or an event."""

    none = 0
    eq = 1
    lt = 2
    le = 3
    gt = 4
    ge = 5
    event_set = 6
    event_set_then_clear = 7
    event_clear = 14
    event_clear_then_set = 15
    eq_register = 0x81
    lt_register = 0x82
    le_register = 0x83
    gt_register = 0x84
    ge_register = 0x85


class UpdateMode(IntEnum):
    """What a bundle does to a semaphore or event when it completes, or has read its inputs."""

    none = 0
    set_event_on_read = 0x01
    clear_event_on_read = 0x02
    increment_on_read = 0x03
    decrement_on_read = 0x04
    add_on_read = 0x05
    subtract_on_read = 0x07
    write_on_read = 0x09
    set_event = 0x11
    clear_event = 0x12
    increment = 0x13
    decrement = 0x14
    add = 0x15
    subtract = 0x17
    write = 0x19
    add_register_on_read = 0x85
    subtract_register_on_read = 0x87
    write_register_on_read = 0x89
    add_register = 0x95
    subtract_register = 0x97
    write_register = 0x99


class Source(IntEnum):
    """Where an immediate comes from. A pointer names one value per partition."""

    inline = 0
    pointer = 1
    register = 2


class BiasSource(IntEnum):
    """`Source`, as the activation's bias numbers it."""

    pointer = 0
    inline = 1
    register = 2


class OperandSource(IntEnum):
    """Where the sequencer's instructions take an operand from."""

    register = 0
    immediate = 1


class Comparison(IntEnum):
    """A branch's condition: its register against the immediate, or against a second register."""

    always = 0
    lt = 1
    le = 2
    eq = 3
    ne = 4
    ge = 5
    gt = 6
    lt_register = 9
    le_register = 10
    eq_register = 11
    ne_register = 12
    ge_register = 13
    gt_register = 14


class BranchTarget(IntEnum):
    immediate = 0
    register = 1
    register_immediate = 2
    relative_immediate = 3
    relative_register = 4


class ClearMode(IntEnum):
    events = 0
    semaphore_range = 1
    semaphore_bitmask = 2


class ComputeOp(IntEnum):
    """How a transfer combines with its destination."""

    copy = 0
    add = 1
    multiply = 2
    maximum = 3
    minimum = 4


class Reverse(IntEnum):
    """Which of two operators has its operands swapped; one bit each."""

    none = 0
    first = 1
    second = 2
    both = 3


class Subdim(IntEnum):
    """How many innermost dimensions a reduction folds: the value less one."""

    unused = 0
    x = 2
    xy = 3
    xyz = 4
    xyzw = 5


class AffineTest(IntEnum):
    """How a ramp's value is compared with zero."""

    greater = 0
    greater_equal = 1
    equal = 2
    not_equal = 3


class LaneFold(IntEnum):
    """How partitions are reduced. `average` adds up each element times a scale."""

    add = 0
    average = 1
    maximum = 2
    bitwise_or = 3
    bitwise_and = 4
    bitwise_xor = 5

    @property
    def meaning(self) -> AluOp:
        return AluOp.add if self is LaneFold.average else AluOp[self.name]


class LaneAxis(IntEnum):
    """What a reduction across partitions folds: every element, or only the partition axis."""

    everything = 0
    partitions = 1


class GatherMiss(IntEnum):
    """What a gather writes for an index that its buffer does not serve."""

    immediate = 0
    skip = 1


class RandomAlgorithm(IntEnum):
    lfsr = 0
    pcg32 = 1
    philox = 2
    xorwow = 3


class RandomGenerator(IntEnum):
    """Which of an engine's generators an instruction addresses."""

    lfsr = 0
    xorwow = 1
    philox = 2
    output_cast_lfsr = 3


class Distribution(IntEnum):
    raw = 0
    uniform = 1
    normal = 2


class Threshold(IntEnum):
    """What a dropout's threshold is the probability of."""

    drop = 0
    keep = 1


class TransposeMode(IntEnum):
    """Narrow data goes into 16-bit cells of PSUM. `widened`, into float32, is our own."""

    off = 0
    on = 1
    widened = 2


class PerfMode(IntEnum):
    none = 0
    double_row = 1
    double_column = 2
    double_pixel = 3


class DgeOp(IntEnum):
    direct = 0
    indirect = 1
    transpose = 2
    gather_transpose = 3


class AccumulateFlag(IntFlag):
    """A matmul's place in its accumulation group."""

    start = 1
    """Clear the written marks of the zero region in the partitions written."""
    stop = 2
    always = 4
    """Add whatever the marks say."""


class CollectiveType(IntEnum):
    """What a collective's trigger asks for. No number is published for `all_gather_v`."""

    invalid = 0
    all_reduce = 1
    reduce_scatter = 2
    all_gather = 3
    all_to_all = 4
    permute = 5
    permute_reduce = 6
    permute_implicit = 7
    permute_implicit_reduce = 8
    all_to_all_v = 9
    all_gather_v = 10

    @property
    def reduces(self) -> bool:
        return "reduce" in self.name

    @property
    def has_metadata(self) -> bool:
        """Whether its counts come from a tensor, when it runs."""
        return self.name.endswith("_v")


class Chaining(IntEnum):
    """A collective's place among those that one call makes."""

    none = 0
    initial = 1
    body = 2
    final = 3


class MetadataRows(IntFlag):
    """The rows of a collective's metadata that are supplied. It writes the receive counts."""

    send_counts = 1
    send_offsets = 2
    receive_counts = 4
    receive_offsets = 8


class RankTarget(IntEnum):
    address = 0
    register = 1


COLLECTIVE_REDUCTIONS = (Alu.add, Alu.maximum, Alu.minimum)
