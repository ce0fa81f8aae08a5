"""The rules of `verify-target` that concern one kind of instruction."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.dialects.builtin import FloatAttr

from neuron_mlir.arch import ARCHS, Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import DgeMode, Ref, placement
from neuron_mlir.dialects.neuron.attributes import engine_name, immediate_value
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, TAG_DTYPES, Alu
from neuron_mlir.wire.pe_tiles import XBUS_SELECTORS, group_mask, widest_group_at
from neuron_mlir.wire.rules.compute import ACCUMULATOR_TAGS
from neuron_mlir.wire.rules.tensor_scalar import SCALAR_ENGINE_OPS

Refs = dict[str, Ref]
Rule = Callable[[Any, Refs, Arch], None]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: defaultdict[type[nki.NkiOp], list[Rule]] = defaultdict(list)

_FLOAT32S = (DType.float32, DType.tfloat32)
_DMA_PRIORITIES = range(4)


def _rule(*kinds: type[nki.NkiOp]) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        for kind in kinds:
            RULES[kind].append(rule)
        return rule

    return register


def runs_on_pe(op: nki.NkiOp) -> bool:
    if isinstance(op, nki.TransposeOp):
        return placement.transpose_engine(op) is EngineType.PE
    return isinstance(op, nki.MatmulOp)


def _require_generation(arch: Arch, generation: int, what: str, fix: str = "") -> None:
    if arch.generation < generation:
        message = f"{what} needs {ARCHS[generation]} or later, but the target is {arch}"
        raise Error(f"{message}; {fix}" if fix else message, "unsupported-on-target")


def _require(arch: Arch, feature: Feature, fix: str = "") -> None:
    _require_generation(arch, feature.generation, feature.description, fix)


def _require_engine(op: nki.NkiOp, what: object, *engines: EngineType) -> None:
    if op.engine and op.engine.data not in engines:
        allowed, asked = one_of(map(engine_name, engines)), engine_name(op.engine.data)
        raise Error(f"{what} runs on the {allowed} engine, not {asked}", "bad-engine")


def _require_dtype(refs: Refs, role: str, allowed: tuple[DType, ...], why: str = "") -> None:
    if (ref := refs.get(role)) and ref.dtype not in allowed:
        message = f"{ref.describe(role)} is {ref.dtype}, but must be {one_of(allowed)}{why}"
        raise Error(message, "bad-dtype")


def _check_operator(op: nki.NkiOp, operator: AluOp, refs: Refs, arch: Arch) -> None:
    _require_generation(arch, Alu[operator].generation, f"{operator} in {op.name}")
    if Alu[operator] in GPSIMD_ONLY_OPS:
        _require_engine(op, operator, EngineType.POOL)
        for role, ref in refs.items():
            if ref.memory is Memory.PSUM:
                message = f"{ref.describe(role)} is in PSUM, but {operator} runs on GpSimd"
                raise Error(f"{message}, which reaches only SBUF", "wrong-memory")
    if operator.is_bitvec:
        width = refs["dst"].dtype.size
        for role, ref in refs.items():
            if not ref.dtype.is_integer or ref.dtype.size != width:
                message = f"{operator} works on the bits of integers of one width"
                raise Error(f"{ref.describe(role)} is {ref.dtype}, but {message}", "bad-dtype")


@_rule(nki.DmaCopyOp)
def _dma(op: nki.DmaCopyOp, refs: Refs, arch: Arch) -> None:
    names_hwdge = op.dge_mode is not None and op.dge_mode.data is DgeMode.hwdge
    if names_hwdge or (op.engine and op.engine.data is EngineType.ACTIVATION):
        _require(arch, Feature.HARDWARE_DGE, "use swdge, or leave the mode to the compiler")
    if op.priority is not None:
        _require(arch, Feature.DMA_PRIORITY)
        if (priority := op.priority.value.data) not in _DMA_PRIORITIES:
            raise Error(f"priority is {one_of(_DMA_PRIORITIES)}, not {priority}", "bad-argument")


@_rule(nki.TensorCopyOp)
def _copy(op: nki.TensorCopyOp, refs: Refs, arch: Arch) -> None:
    if op.engine and op.engine.data is EngineType.ACTIVATION:
        _require(arch, Feature.SCALAR_ENGINE_COPY, "use nisa.activation with op=nl.copy")


@_rule(nki.MemsetOp)
def _memset(op: nki.MemsetOp, refs: Refs, arch: Arch) -> None:
    dtype, value = refs["dst"].dtype, immediate_value(op.value)
    if dtype.kind is Kind.PACKED and value != 0:
        raise Error(f"a tile of {dtype} can be set only to 0, not {value}", "bad-argument")
    width = 8 * dtype.size
    if dtype.is_integer and not (-(1 << width - 1) <= value < 1 << width and value == int(value)):
        raise Error(f"a tile of {dtype} cannot hold {value}", "bad-argument")


@_rule(nki.TensorTensorOp, nki.TensorTensorScanOp)
def _two_sources(op: nki.NkiOp, refs: Refs, arch: Arch) -> None:
    (left_role, left), (right_role, right) = list(refs.items())[1:3]
    both = f"{left.describe(left_role)} and {right.describe(right_role)}"
    if left.memory is right.memory is Memory.PSUM:
        fix = "move one to SBUF with nisa.tensor_copy"
        raise Error(f"{both} are both in PSUM, but only one may be; {fix}", "wrong-memory")
    if left.memory is right.memory and left.first_partition != right.first_partition:
        raise Error(
            f"{both} start on partitions {left.first_partition} and {right.first_partition} of "
            "SBUF, but must start on the same one; move one with nisa.tensor_copy",
            "start-partition",
        )


@_rule(nki.TensorTensorOp, nki.TensorReduceOp)
def _operator(op: nki.TensorTensorOp | nki.TensorReduceOp, refs: Refs, arch: Arch) -> None:
    _check_operator(op, op.op.data, refs, arch)


@_rule(nki.TensorTensorScanOp)
def _scan(op: nki.TensorTensorScanOp, refs: Refs, arch: Arch) -> None:
    for operator in (op.op0.data, op.op1.data):
        if Alu[operator] in GPSIMD_ONLY_OPS:
            raise Error(f"a scan runs on the Vector engine, which lacks {operator}", "bad-operator")
        _check_operator(op, operator, refs, arch)


@_rule(nki.TensorScalarOp)
def _tensor_scalar(op: nki.TensorScalarOp, refs: Refs, arch: Arch) -> None:
    first, second = op.op0.data, op.op1.data if op.op1 else AluOp.bypass
    if AluOp.power in (first, second) or second is AluOp.rsqrt:
        message = f"{op.name} cannot apply {second if first is not AluOp.power else first} here"
        raise Error(f"{message}; only GpSimd has it, in an instruction of its own", "bad-operator")
    if first is AluOp.rsqrt and second is not AluOp.bypass:
        raise Error("rsqrt runs on GpSimd and takes no second operator", "bad-operator")
    _check_operator(op, first, refs, arch)
    _check_operator(op, second, refs, arch)
    if first.is_bitvec:
        _require_engine(op, first, EngineType.DVE)
        if any(isinstance(operand, FloatAttr) for operand in (op.operand0, op.operand1)):
            raise Error(f"{first} works on bits, so its constants are integers", "bad-dtype")
        return
    for role in ("operand0", "operand1"):
        _require_dtype(refs, role, _FLOAT32S, "; convert it with nisa.tensor_copy")
    if first is not AluOp.rsqrt:
        _require_engine(op, first, EngineType.DVE, EngineType.ACTIVATION)
    on_scalar = op.engine is not None and op.engine.data is EngineType.ACTIVATION
    if on_scalar and (Alu[first], Alu[second]) not in SCALAR_ENGINE_OPS:
        _require(arch, Feature.SCALAR_ENGINE_ALU, "use the Vector engine")


@_rule(nki.ActivationOp)
def _activation(op: nki.ActivationOp, refs: Refs, arch: Arch) -> None:
    _require_dtype(refs, "scale", _FLOAT32S, "; convert it with nisa.tensor_copy")
    _require_dtype(refs, "reduce_res", tuple(TAG_DTYPES[tag] for tag in ACCUMULATOR_TAGS))
    if op.bias is not None and "bias" not in refs and immediate_value(op.bias) != 0:
        _require(arch, Feature.INLINE_BIAS, "pass a (P, 1) tile")


@_rule(nki.StreamShuffleOp)
def _shuffle(op: nki.StreamShuffleOp, refs: Refs, arch: Arch) -> None:
    active = max(ref.pattern.partitions for ref in refs.values())
    starts = arch.core.start_partitions(active)
    for role, ref in refs.items():
        if ref.first_partition not in starts:
            message = f"{ref.describe(role)} starts on partition {ref.first_partition}"
            need = f"a shuffle over {active} partitions must start on {one_of(starts)}"
            raise Error(f"{message}, but {need}", "start-partition")


@_rule(nki.TransposeOp)
def _transpose(op: nki.TransposeOp, refs: Refs, arch: Arch) -> None:
    dst, data = refs["dst"], refs["data"]
    if runs_on_pe(op):
        if (data.memory, dst.memory) != (Memory.SBUF, Memory.PSUM):
            found = f"{data.memory.name} to {dst.memory.name}"
            message = f"the Tensor engine transposes from SBUF to PSUM, not from {found}"
            raise Error(message, "wrong-memory")
        _check_pe_transpose(refs, "data", arch)
        return
    edge, shape = arch.core.partitions_per_quadrant, (dst.pattern.elements, data.pattern.elements)
    if max(shape) > edge:
        raise Error(
            f"the Vector engine transposes at most {edge} x {edge}, not {shape[0]} x {shape[1]}; "
            "for the Tensor engine, put data in SBUF and dst in PSUM",
            "tile-too-large",
        )
    _require_dtype(refs, "dst", (data.dtype,), " like data")


def _check_pe_transpose(refs: Refs, role: str, arch: Arch) -> None:
    dtype = refs[role].dtype
    if arch.has(Feature.TRANSPOSE_MODE):
        widens = dtype in arch.core.pe.dtypes and dtype is not DType.float32
        _require_dtype(refs, "dst", (dtype, DType.float32) if widens else (dtype,))
    else:
        why = f": on {arch} a transpose on the Tensor engine is a matmul"
        _require_dtype(refs, role, arch.core.pe.dtypes, why)
        _require_dtype(refs, "dst", _FLOAT32S if dtype is DType.tfloat32 else _FLOAT32S[:1], why)
    if placement.result_cells(refs["dst"].tile.free) is None:
        raise Error(
            f"each transposed {dtype} fills a 16-bit cell of PSUM, so dst must skip every other "
            "element; allocate it twice as wide and pass dst[:, ::2]",
            "bad-view",
        )
    _check_result(refs["dst"], arch)


@_rule(nki.MatmulOp)
def _matmul(op: nki.MatmulOp, refs: Refs, arch: Arch) -> None:
    dst, stationary, moving = refs["dst"], refs["stationary"], refs["moving"]
    if stationary.first_partition != moving.first_partition:
        raise Error(
            f"stationary starts on partition {stationary.first_partition} and moving on "
            f"{moving.first_partition}, but both must lie on the same partitions",
            "start-partition",
        )
    if op.is_transpose:
        if arch.has(Feature.TRANSPOSE_MODE):
            _require_dtype(refs, "moving", (stationary.dtype,), " like stationary, to transpose")
            _check_pe_transpose(refs, "stationary", arch)
            return
        _check_pe_transpose(refs, "stationary", arch)
    _require_dtype(refs, "stationary", arch.core.pe.dtypes, f" on {arch}")
    is_wide = stationary.dtype in _FLOAT32S
    partners = tuple(dtype for dtype in arch.core.pe.dtypes if (dtype in _FLOAT32S) == is_wide)
    _require_dtype(refs, "moving", partners, f" to go with {stationary.dtype}")
    if not op.is_transpose:
        if dst.dtype is DType.bfloat16:
            _require(arch, Feature.BFLOAT16_MATMUL_RESULT, "make dst float32")
        else:
            _require_dtype(refs, "dst", (DType.float32,))
        _check_result(dst, arch)


def _check_result(dst: Ref, arch: Arch) -> None:
    banks, bank = arch.core.pe.max_result_banks, arch.core.psumbuf.bank_size
    low, high = dst.tile.free.byte_extent()
    if (high - 1) // bank - low // bank >= banks:
        raise Error(
            f"{dst.describe('dst')} spans bytes {low} to {high - 1} of its PSUM tile, but on "
            f"{arch} one result stays within {banks} bank{'s' * (banks > 1)} of "
            f"{bank // dst.dtype.size} {dst.dtype} elements; split the moving free dimension",
            "tile-too-large",
        )
    columns = group_mask(widest_group_at(dst.first_partition))
    if arch.generation == 2 and columns not in XBUS_SELECTORS:
        message = f"on {arch} a matmul cannot write from partition {dst.first_partition}"
        raise Error(message, "start-partition")
