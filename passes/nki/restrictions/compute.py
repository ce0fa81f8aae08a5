"""Restrictions on the instructions of the Vector, Scalar and GpSimd engines."""

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.chip.selection import RAMP_RANK
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.restrictions.operands import Dtypes, Restrictions
from neuron_mlir.passes.nki.rules.base import Refs
from neuron_mlir.portability import API_REFERENCE, Restriction

TFLOAT32 = {DType.tfloat32: DType.float32}
SIGNED = {dtype: dtype.bits for dtype in (DType.int8, DType.int16, DType.int32)}
WORDS = dict.fromkeys((DType.int32, DType.uint32), DType.uint8)
OTHER_INDICES = dict.fromkeys((DType.int32, DType.uint16, DType.uint8), DType.uint32)
UNLISTED_FP8 = dict.fromkeys((DType.float8_e4m3fn, DType.float8_e3m4), DType.bfloat16)
NOT_FROM_EXPONENTIAL = UNLISTED_FP8 | {DType.uint32: DType.int32}
NOT_INTO_EXPONENTIAL = UNLISTED_FP8 | TFLOAT32


def bitwise_operators(op: nki.ScalarTensorTensorOp, refs: Refs, arch: Arch) -> Restrictions:
    if op.op0.data.is_bitvec:
        problem = f"the vendor's {op.name} takes arithmetic, not {op.op0.data}"
        yield Restriction(problem, API_REFERENCE, "use nisa.tensor_scalar, then nisa.tensor_tensor")


def indirect_address_arithmetic(op: nki.TensorScalarOp, refs: Refs, arch: Arch) -> Restrictions:
    tiles = refs["dst"], refs["data"]
    operators = {stage.data for stage in (op.op0, op.op1) if stage}
    on_words = all(ref.dtype in WORDS for ref in tiles)
    if on_words and operators <= {AluOp.add, AluOp.multiply} and any(ref.offsets for ref in tiles):
        yield Restriction(
            f"the vendor takes this {op.name} of 32-bit integers for address arithmetic, which "
            "cannot be indirect",
            API_REFERENCE,
            "gather or scatter with nisa.tensor_copy",
        )


def constant_bias(op: nki.ActivationOp, refs: Refs, arch: Arch) -> Restrictions:
    if op.bias is not None and "bias" not in refs and not arch.has(Feature.INLINE_BIAS):
        problem = f"on {arch} a bias is a tile, even if it is zero"
        yield Restriction(problem, API_REFERENCE, "leave the bias out")


def partition_fold(op: nki.TensorPartitionReduceOp, refs: Refs, arch: Arch) -> Restrictions:
    if op.op.data is AluOp.bitwise_xor:
        problem = f"the vendor's {op.name} does not take {op.op.data}"
        yield Restriction(problem, API_REFERENCE, "transpose, then use nisa.tensor_reduce")


def long_pattern(op: forms.Ramped, refs: Refs, arch: Arch) -> Restrictions:
    if (count := len(op.counts)) > RAMP_RANK:
        problem = f"the pattern of {op.name} has {count} pairs, but the vendor takes {RAMP_RANK}"
        yield Restriction(problem, API_REFERENCE, "leave out those with a count of 1")


def empty_interval(op: nki.Rand2Op, refs: Refs, arch: Arch) -> Restrictions:
    if op.min is None or op.max is None or refs.keys() & {"min", "max"}:
        return
    if not (low := immediate_value(op.min)) < (high := immediate_value(op.max)):
        problem = f"{op.name} needs min below max, but they are {low} and {high}"
        yield Restriction(problem, API_REFERENCE, "swap them, or use nisa.memset for one value")


def probability(op: nki.DropoutOp, refs: Refs, arch: Arch) -> Restrictions:
    if refs["data"].dtype.is_integer:
        yield from Dtypes(("prob",), without=TFLOAT32)(op, refs, arch)
