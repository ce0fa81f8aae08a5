"""The Scalar engine's functions and their tables, and the reads of both accumulators."""

from functools import partial

from neuron_mlir.arch import ARCHS, Feature
from neuron_mlir.chip.parts import SCALAR, VECTOR, operator, reversals
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Core, Issue, pipelined
from neuron_mlir.numerics import chip_rounding, operations
from neuron_mlir.numerics.accumulator import SCALAR_RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits, float_of
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.timing.compute_costs import Datapath, Work, each
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.wire import activation_tables, formats
from neuron_mlir.wire.activation_tables import FUNCTIONS
from neuron_mlir.wire.enums import FLOAT_TAGS, Alu, BiasSource, Reverse, Source, Tag
from neuron_mlir.wire.fields import U32, Choice, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import INPUT_TAGS, immediate_violations, sourced_violations
from neuron_mlir.wire.templates import Slot

ACTIVATE2_OPS = {
    Alu.multiply: (Alu.add, Alu.subtract, Alu.bypass),
    **dict.fromkeys((Alu.add, Alu.subtract, Alu.bypass), (Alu.bypass,)),
}
"""For each first operator of Activate2, the second ones that may follow."""

ACCUMULATOR_TAGS = (Tag.fp16, Tag.bf16, Tag.fp32, Tag.fp32r)
"""What the Scalar engine's accumulator can be read as."""


def _run_load_table(core: Core, i: Decoded) -> Issue:
    sets = core.program.activation_sets
    if i.act_tbl_sel >= len(sets):
        raise Error(
            f"this loads activation set {i.act_tbl_sel}, but the program lists {len(sets)}",
            "undefined-state",
        )

    def issue() -> None:
        core.activation_set = sets[i.act_tbl_sel]

    return issue


def _table_cost(work: Work) -> Cost:
    time = work.speeds.table_load_ns
    return Cost(work.name, Unit.DATAPATH, busy=time, pitch=time, is_table_load=True)


ACTIVATION_TABLE_LOAD = Datapath(
    0x23, "activation_table_load", formats.CTRL_NO, SCALAR,
    "Make entry act_tbl_sel of the program's list of activation sets resident.",
    rules=(), run=_run_load_table, cost=_table_cost,
)  # fmt: skip

S3D3_AC = formats.with_header(
    "S3D3_AC",
    Field("imm_src", 12, formats.SOURCE),
    Field("scale_src", 13, formats.SOURCE),
    Field("accumulator_cmd", 14, formats.COMMAND),
    Field("bias_src_n", 15, Choice(BiasSource)),
    Field("src", 16, Slot("MEM_PATTERN3D", "in_dtype")),
    Field("in_dtype", 32, formats.DTYPE_NIBBLE),
    Field("bias_dtype", 32, formats.DTYPE_NIBBLE, bit=4),
    Field("out_dtype", 33, formats.DTYPE),
    Field("num_active_channels", 34),
    Field("func", 35, Choice(FUNCTIONS)),
    Field("scale", 36, formats.IMMEDIATE),
    Field("bias", 40, formats.IMMEDIATE),
    Field("imm", 44, formats.IMMEDIATE),
    formats.dst_field(48, 3),
)


def _check_activate(i: Decoded, b: Bundle) -> Violations:
    bias = Source[BiasSource(i.bias_src_n).name]
    yield from b.among("V9", "bias_dtype", [Tag.fp32] if bias is Source.inline else INPUT_TAGS)
    if not ARCHS[b.generation].has(Feature.INLINE_BIAS) and i.func != activation_tables.PLAIN_COPY:
        yield from b.among("V9", "bias_src_n", [BiasSource.pointer, BiasSource.register])
    yield from immediate_violations(b, "V9", "scale", Source(i.scale_src), Tag.fp32)
    yield from immediate_violations(b, "V9", "bias", bias, i.bias_dtype)
    yield from immediate_violations(b, "V9", "imm", Source(i.imm_src), Tag.fp32)


def _activation(core: Core, i: Decoded, stages: list[Stage], slope: Operand, fold: AluOp) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    function, command = activation_tables.FUNCTIONS[i.func], AccumulatorCommand(i.accumulator_cmd)

    def compute() -> Bits:
        if core.activation_set not in activation_tables.SETS[function]:
            raise Error(f"no table that holds {function} is loaded", "undefined-state")
        core.note_activation(function, src, stages)
        tables = core.program.activation_tables.get(core.activation_set or 0)
        by_table = chip_rounding.is_requested() and function is not Activation.prelu  # has a slope
        table = partial(tables.apply, i.func) if tables and by_table else None
        return operations.activate(
            src, stages, function, slope, core.scalar_accumulator, command, dst.dtype, fold, table
        )

    return pipelined(dst, compute)


def _run_activate(core: Core, i: Decoded) -> Issue:
    bias = core.immediate(i, "bias", Source[BiasSource(i.bias_src_n).name], i.bias_dtype)
    stages = operations.scale_and_bias(core.sourced(i, "scale"), bias)
    if i.scale_src == Source.inline and float_of(i.scale) == 1:
        del stages[0]  # the usual case, and a whole pass over the tile
    return _activation(core, i, stages, core.sourced(i, "imm"), AluOp.add)


ACTIVATE = Datapath(
    0x21, "activate", S3D3_AC, SCALAR,
    "dst = func(src * scale + bias); the accumulator may sum it.",
    rules=(Limits("V9", accumulator_cmd=range(AccumulatorCommand.load_reduce)), _check_activate),
    run=_run_activate, cost=each(1),
)  # fmt: skip

S2D2_AC = formats.with_header(
    "S2D2_AC",
    Field("src", 12, Slot("MEM_PATTERN2D", "in_dtype")),
    Field("relu_param_src", 24, formats.SOURCE),
    Field("imm0_src", 25, formats.SOURCE),
    Field("accumulator_cmd", 26, formats.COMMAND),
    Field("imm1_src", 27, formats.SOURCE),
    Field("imm_dtype", 28, formats.DTYPE),
    Field("op0", 29, formats.ALU),
    Field("op1", 30, formats.ALU),
    Field("reduce_op", 31, formats.ALU),
    *formats.TYPED,
    Field("func", 35, Choice(FUNCTIONS)),
    Field("imm0", 36, formats.IMMEDIATE),
    Field("imm1", 40, formats.IMMEDIATE),
    Field("relu_param", 44, formats.IMMEDIATE),
    Field("dst", 48, Slot("MEM_PATTERN2D", "out_dtype", writes=True)),
    Field("reverse_operands", 60, Choice(Reverse)),
)


def activate2_tag(i: Decoded, field: str) -> int:
    """`imm_dtype` is that of the pointers. A constant is float32."""
    return Tag.fp32 if i[f"{field}_src"] == Source.inline else int(i.imm_dtype)


def _check_activate2(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("V15", "op1", ACTIVATE2_OPS.get(Alu(i.op0), ACTIVATE2_OPS[Alu.multiply]))
    if i.accumulator_cmd:
        yield from b.among("V15", "reduce_op", [Alu[op] for op in SCALAR_RESET_VALUES])
    for field in ("imm0", "imm1"):
        yield from sourced_violations(b, "V15", activate2_tag(i, field), field)
    yield from sourced_violations(b, "V15", Tag.fp32, "relu_param")


def _run_activate2(core: Core, i: Decoded) -> Issue:
    operands = (core.sourced(i, field, activate2_tag(i, field)) for field in ("imm0", "imm1"))
    stages = map(Stage, map(operator, (i.op0, i.op1)), operands, reversals(i))
    used = [stage for stage in stages if stage.op is not AluOp.bypass]
    fold = operator(i.reduce_op) if i.accumulator_cmd else AluOp.add
    return _activation(core, i, used, core.sourced(i, "relu_param"), fold)


ACTIVATE2 = Datapath(
    0x25, "activate2", S2D2_AC, SCALAR,
    "dst = func((src op0 imm0) op1 imm1); the accumulator may fold it with reduce_op.",
    rules=(Limits("V15", accumulator_cmd=range(AccumulatorCommand.load_reduce),
           op0=ACTIVATE2_OPS, imm_dtype=INPUT_TAGS), _check_activate2),
    run=_run_activate2, cost=each(1), generation=4,
)  # fmt: skip

D1_RD = formats.with_header(
    "D1_RD",
    Field("dst_element_count", 28, U32),
    Field("dtype", 32, formats.DTYPE),
    Field("negated", 33),
    Field("num_active_channels", 34),
    formats.dst_field(44, 1, "dtype"),
)

_READ_ACCUMULATOR_LIMITS = Limits("V10", dst_element_count=1)


def _check_read_accumulator(i: Decoded, b: Bundle) -> Violations:
    is_vector = i.opcode is DVE_READ_ACCUMULATOR
    yield from b.among("V10", "dtype", FLOAT_TAGS | {Tag.fp32r} if is_vector else ACCUMULATOR_TAGS)
    yield from b.among("V10", "negated", [0, 1] if is_vector else [0])


def _run_read_accumulator(core: Core, i: Decoded) -> Issue:
    dst, is_vector = core.slot(i, "dst"), i.opcode is DVE_READ_ACCUMULATOR
    lanes = core.vector_accumulator if is_vector else core.scalar_accumulator
    return pipelined(
        dst, lambda: operations.read_accumulator(lanes, dst.partitions, dst.dtype, negate=i.negated)
    )


ACTIVATION_READ_ACCUMULATOR = Datapath(
    0x24, "activation_read_accumulator", D1_RD, SCALAR,
    "dst = the Scalar engine's accumulator.",
    rules=(_READ_ACCUMULATOR_LIMITS, _check_read_accumulator), run=_run_read_accumulator,
    cost=lambda work: work.taking(work.speeds.scalar_accumulator_cycles), reads_out_state=True,
)  # fmt: skip

DVE_READ_ACCUMULATOR = Datapath(
    0x9B, "dve_read_accumulator", D1_RD, VECTOR,
    "dst = the Vector engine's accumulator, negated if asked.",
    rules=(_READ_ACCUMULATOR_LIMITS, _check_read_accumulator), run=_run_read_accumulator,
    cost=lambda work: work.taking(work.speeds.vector_accumulator_cycles), keeps_accumulator=True,
    reads_out_state=True,
)  # fmt: skip
