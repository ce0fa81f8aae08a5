"""What the target rules of several families are made of. Each raises an `Error`."""

from collections.abc import Collection

from neuron_mlir.arch import ARCHS, Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron.attributes import engine_name, immediate_value
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, TAG_DTYPES, Alu, input_tag, output_tag
from neuron_mlir.wire.opcode import Opcode

FLOAT32S = (DType.float32, DType.tfloat32)
FLOATS = tuple(dtype for dtype in DType if dtype.is_float)
CONVERT = "; convert it with nisa.tensor_copy"


def require_generation(arch: Arch, generation: int, what: str, fix: str = "") -> None:
    if arch.generation < generation:
        message = f"{what} needs {ARCHS[generation]} or later, but the target is {arch}"
        raise Error(f"{message}; {fix}" if fix else message, "unsupported-on-target")


def require(arch: Arch, feature: Feature, fix: str = "") -> None:
    require_generation(arch, feature.generation, feature.description, fix)


def require_opcode(op: Instruction, arch: Arch, opcode: Opcode, fix: str = "") -> None:
    require_generation(arch, opcode.generation, op.name, fix)


def require_engine(op: Instruction, what: object, *engines: EngineType) -> None:
    if op.engine and op.engine.data not in engines:
        allowed, asked = one_of(map(engine_name, engines)), engine_name(op.engine.data)
        raise Error(f"{what} runs on the {allowed} engine, not {asked}", "bad-engine")


def require_dtype(refs: Refs, role: str, allowed: tuple[DType, ...], why: str = "") -> None:
    if (ref := refs.get(role)) and ref.dtype not in allowed:
        message = f"{ref.describe(role)} is {ref.dtype}, but must be {one_of(allowed)}{why}"
        raise Error(message, "bad-dtype")


def require_tag(refs: Refs, role: str, tags: Collection[int]) -> None:
    """`require_dtype`, from the tags that a wire rule lists."""
    tag_of = output_tag if role.endswith(("dst", "_res")) else input_tag
    if (ref := refs.get(role)) and (ref.dtype.kind is Kind.PACKED or tag_of(ref.dtype) not in tags):
        require_dtype(refs, role, tuple(TAG_DTYPES[tag] for tag in sorted(tags)))


def require_size(op: Instruction, refs: Refs, role: str, sizes: range) -> None:
    if (size := refs[role].pattern.elements) not in sizes:
        message = f"{refs[role].describe(role)} has {size} elements per partition"
        code = "tile-too-large" if size > sizes[-1] else "shape-mismatch"
        raise Error(f"{message}, but {op.name} takes {sizes[0]} to {sizes[-1]}", code)


def require_common_starts(refs: Refs, arch: Arch, what: str) -> None:
    """A bundle has one count of partitions, which must suit its shorter operands too."""
    active = max(ref.pattern.partitions for ref in refs.values())
    starts = arch.core.start_partitions(active)
    for role, ref in refs.items():
        if ref.first_partition not in starts:
            message = f"{ref.describe(role)} starts on partition {ref.first_partition}"
            need = f"{what} over {active} partitions must start on {one_of(starts)}"
            raise Error(f"{message}, but {need}", "start-partition")


def check_operator(op: Instruction, operator: AluOp, refs: Refs, arch: Arch) -> None:
    require_generation(arch, Alu[operator].generation, f"{operator} in {op.name}")
    if Alu[operator] in GPSIMD_ONLY_OPS:
        require_engine(op, operator, EngineType.POOL)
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


def check_two_sources(op: Instruction, refs: Refs, arch: Arch) -> None:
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


def require_on_vector(op: Instruction, operator: AluOp, refs: Refs, arch: Arch) -> None:
    if Alu[operator] in GPSIMD_ONLY_OPS:
        raise Error(f"{op.name} runs on the Vector engine, which lacks {operator}", "bad-operator")
    check_operator(op, operator, refs, arch)


def check_fill_value(op: Instruction, refs: Refs, arch: Arch) -> None:
    dtype, value = refs["dst"].dtype, immediate_value(op.properties["value"])
    if dtype.kind is Kind.PACKED and value != 0:
        raise Error(f"a tile of {dtype} can be set only to 0, not {value}", "bad-argument")
    width = 8 * dtype.size
    if dtype.is_integer and not (-(1 << width - 1) <= value < 1 << width and value == int(value)):
        raise Error(f"a tile of {dtype} cannot hold {value}", "bad-argument")
