"""The `nki.isa` call for each instruction.

An op's mnemonic is the function, and its roles and properties are the keyword arguments. Only an
op for which that is not so has a row here.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute

from neuron_mlir.arch import COMMON
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.compute import Reduce
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.gathers import Gather, LocalGather
from neuron_mlir.dialects.instructions.movement import Fill, Shuffle
from neuron_mlir.dialects.instructions.selection import Ramped
from neuron_mlir.dialects.instructions.statistics import PartitionReduce
from neuron_mlir.dialects.neuron import (
    ActivationAttr,
    AluOpAttr,
    CommandAttr,
    DgeModeAttr,
    EngineAttr,
    Instruction,
    PerfModeAttr,
)
from neuron_mlir.dialects.neuron.attributes import KeywordAttr, integers_of
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.nki.python.text import Code, number

Arguments = dict[str, Any]


class Call(NamedTuple):
    function: str
    arguments: Arguments


@dataclass(frozen=True)
class Row:
    function: str = ""
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    """The API's name for a property, or None if it takes none such."""
    implied: Mapping[str, object] = field(default_factory=dict)
    """What the API must be told where the op leaves a property out, by the API's name."""
    registers: tuple[str, ...] = ()
    """The arguments that the op's registers are."""
    rewrite: Callable[[Any, Arguments], Call | None] | None = None
    """Anything else: it changes the arguments in place, or gives another call."""


_NAMESPACES: dict[type[Attribute], str] = {
    AluOpAttr: "nl",
    ActivationAttr: "nl",
    CommandAttr: "nisa.reduce_cmd",
    DgeModeAttr: "nisa.dge_mode",
    EngineAttr: "nisa.engine",
}
_UNNAMED_OPERATORS = (AluOp.abs_diff, AluOp.arithmetic_right_shift)
_ADD, _BYPASS = Code("nl.add"), Code("nl.bypass")
_IDLE, _VECTOR = Code("nisa.reduce_cmd.idle"), Code("nisa.engine.vector")
_DERIVED = {"sbuf_shape": None, "psum_shape": None}


def inexpressible(what: str) -> Error:
    return Error(f"NKI Python has no way to write {what}", "unsupported")


def call_of(op: Instruction, operands: Arguments, registers: list[Code]) -> Call:
    """`operands` has the expression of each role that holds a tensor."""
    row = _ROWS.get(type(op), _PLAIN)
    arguments: Arguments = dict(zip(row.registers, registers, strict=False))
    for name in op.property_names():
        is_moot = name in op.orderings or (name == "engine" and len(op.ENGINES) == 1)
        if name in op.properties and not is_moot and (keyword := row.renamed.get(name, name)):
            arguments[keyword] = operands.get(name) or _value(op.properties[name])
    arguments |= {name: value for name, value in row.implied.items() if name not in arguments}
    other = row.rewrite(op, arguments) if row.rewrite else None
    return other or Call(f"nisa.{row.function or op.name.partition('.')[2]}", arguments)


def _value(attribute: Attribute) -> object:
    match attribute:
        case UnitAttr():
            return True
        case IntegerAttr() if attribute.type == i1:
            return bool(attribute.value.data)
        case IntegerAttr() | FloatAttr():
            return number(attribute.value.data)
        case DenseArrayBase():
            return integers_of(attribute)
        case PerfModeAttr():  # its other name is undocumented, and means the same
            return Code("nisa.matmul_perf_mode.double_row")
        case AluOpAttr() if attribute.data in _UNNAMED_OPERATORS:
            raise inexpressible(f"the operator {attribute.data}")
        case KeywordAttr():
            return Code(f"{_NAMESPACES[type(attribute)]}.{attribute.inline()}")
        case StringAttr():
            return attribute.data
    raise inexpressible(str(attribute))


def _transfer(op: Transfer, arguments: Arguments) -> Call | None:
    if arguments.pop("skips", False):
        arguments["oob_mode"] = Code("nisa.oob_mode.skip")
    if not arguments.pop("adds", False):
        return None
    dst, rest = arguments["dst"], {k: v for k, v in arguments.items() if k == "oob_mode"}
    sources = [dst, arguments["src"]]
    return Call("nisa.dma_compute", {"dst": dst, "srcs": sources, "reduce_op": _ADD, **rest})


def _activation(op: Activating, arguments: Arguments) -> None:
    if op.command:
        arguments.setdefault("reduce_op", _ADD)


def _memset(op: Fill, arguments: Arguments) -> None:
    """The vendor's compiler takes no float for a tile of integers."""
    if op.ref("dst").dtype.is_integer:
        arguments["value"] = int(arguments["value"])


def _ramp(op: Ramped, arguments: Arguments) -> None:
    pairs = zip(arguments.pop("steps"), arguments.pop("counts"), strict=True)
    arguments["pattern"] = [list(pair) for pair in pairs] or [[0, 1]]


def _reduce(op: Reduce, arguments: Arguments) -> None:
    rank = len(op.ref("data").shape)
    arguments["axis"] = tuple(range(rank - arguments.pop("axes"), rank))


def _partition_reduce(op: PartitionReduce, arguments: Arguments) -> None:
    if arguments.pop("average", False):
        arguments["op"] = Code("nl.average")


def _gather(op: Gather, arguments: Arguments) -> None:
    if arguments.pop("first_index", 0):
        raise inexpressible("a gather with a first_index")


def _local_gather(op: LocalGather, arguments: Arguments) -> None:
    count = op.ref("dst").pattern.elements // op.run
    if count != op.ref("index").pattern.elements * COMMON.pool.partitions_per_core:
        arguments["num_valid_indices"] = count


def _shuffle(op: Shuffle, arguments: Arguments) -> None:
    arguments["shuffle_mask"] = list(arguments.pop("mask"))


_PLAIN = Row()
_ROWS: dict[type[Instruction], Row] = {
    nki.DmaCopyOp: Row(rewrite=_transfer),
    nki.DmaTransposeOp: Row(renamed={"engine": None}, rewrite=_transfer),
    nki.MemsetOp: Row(rewrite=_memset),
    nki.StreamShuffleOp: Row(rewrite=_shuffle),
    nki.MatmulOp: Row(renamed=_DERIVED),
    nki.MatmulMxOp: Row(renamed=_DERIVED),
    nki.MatmulSparseOp: Row(renamed=_DERIVED),
    nki.TensorScalarOp: Row(implied={"operand0": 0}),
    nki.ScalarTensorTensorOp: Row(implied={"operand0": 0}),
    nki.TensorTensorScanOp: Row(implied={"initial": 0.0}),
    nki.TensorReduceOp: Row(rewrite=_reduce),
    nki.TensorPartitionReduceOp: Row(rewrite=_partition_reduce),
    nki.ActivationOp: Row(rewrite=_activation),
    nki.Activate2Op: Row(
        implied={"op0": _BYPASS, "imm0": 0.0, "op1": _BYPASS, "imm1": 0.0}, rewrite=_activation
    ),
    nki.TensorScalarCumulativeOp: Row(
        renamed={"data": "src", "operand0": "imm0", "initial": "imm1"}, implied={"imm0": 0.0}
    ),
    nki.TensorScalarReduceOp: Row(
        renamed={"op1": "reduce_op", "initial": "reduce_init", "negate": "reduce_res_negate"},
        implied={"operand0": 0.0},
    ),
    nki.ExponentialOp: Row(renamed={"data": "src", "initial": "reduce_init"}),
    nki.IotaOp: Row(rewrite=_ramp),
    nki.AffineSelectOp: Row(implied={"channel_multiplier": 0}, rewrite=_ramp),
    nki.RangeSelectOp: Row(implied={"reduce_cmd": _IDLE}),
    nki.SelectReduceOp: Row(implied={"on_false": 0.0}),
    nki.MemsetPredicatedOp: Row("tensor_copy_predicated", {"value": "src"}),
    nki.GatherOp: Row("nc_n_gather", rewrite=_gather),
    nki.LocalGatherOp: Row(rewrite=_local_gather),
    nki.FindIndex8Op: Row("nc_find_index8"),
    nki.MatchReplace8Op: Row("nc_match_replace8"),
    nki.Rand2Op: Row(implied={"min": 0.0, "max": 0.0}),
    nki.DropoutOp: Row(implied={"prob": 0.0}),
    nki.RandGetStateOp: Row(implied={"engine": _VECTOR}),
    nki.RandSetStateOp: Row(implied={"engine": _VECTOR}),
    nki.RegisterMoveOp: Row(renamed={"value": "src", "engine": None}, registers=("dst", "src")),
    nki.RegisterLoadOp: Row(renamed={"engine": None}, registers=("dst",)),
    nki.RegisterStoreOp: Row(renamed={"engine": None}, registers=("src",)),
    nki.SendRecvOp: Row(renamed={"pipe": "pipe_id", "engine": None}),
}
