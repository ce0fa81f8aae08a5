"""Rules of matmuls and transposes. The double-row and MX geometries have passes of their own."""

from neuron_mlir.arch import Arch, Feature, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref, buffer_of, forms, placement
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.rules.base import (
    FLOAT32S,
    Refs,
    require,
    require_all_columns,
    require_dtype,
    rule,
    runs_on_pe,
)
from neuron_mlir.wire.pe_tiles import TILE_EDGES, XBUS_SELECTORS, group_mask, widest_group_at


@rule(nki.TransposeOp)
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
    require_dtype(refs, "dst", (data.dtype,), " like data")


def _check_pe_transpose(refs: Refs, role: str, arch: Arch) -> None:
    dtype = refs[role].dtype
    if arch.has(Feature.TRANSPOSE_MODE):
        widens = dtype in arch.core.pe.dtypes and dtype is not DType.float32
        require_dtype(refs, "dst", (dtype, DType.float32) if widens else (dtype,))
    else:
        why = f": on {arch} a transpose on the Tensor engine is a matmul"
        require_dtype(refs, role, arch.core.pe.dtypes, why)
        require_dtype(refs, "dst", FLOAT32S if dtype is DType.tfloat32 else FLOAT32S[:1], why)
    if placement.result_cells(refs["dst"].tile.free) is None:
        raise Error(
            f"each transposed {dtype} fills a 16-bit cell of PSUM, so dst must skip every other "
            "element; allocate it twice as wide and pass dst[:, ::2]",
            "bad-view",
        )
    _check_result(refs["dst"], arch)


@rule(nki.MatmulOp, nki.MatmulMxOp, nki.MatmulSparseOp)
def _multiply(op: forms.Multiply, refs: Refs, arch: Arch) -> None:
    stationary = refs["stationary"]
    for role in ("moving", "tags"):
        if role in refs and (start := refs[role].first_partition) != stationary.first_partition:
            raise Error(
                f"stationary starts on partition {stationary.first_partition} and {role} on "
                f"{start}, but both must lie on the same partitions",
                "start-partition",
            )
    if op.tile_position and op.tile_size:
        position, size = integers_of(op.tile_position), integers_of(op.tile_size)
        if TILE_EDGES[0] in size:
            require(arch, Feature.QUARTER_TILES, f"use a tile of {TILE_EDGES[1]}")
        for role, start, edge in zip(("stationary", "dst"), position, size, strict=True):
            _check_under_tile(refs[role], role, start, edge, arch)
    if not (isinstance(op, forms.Matmul) and op.is_transpose):
        if refs["dst"].dtype is DType.bfloat16:
            require(arch, Feature.BFLOAT16_MATMUL_RESULT, "make dst float32")
        else:
            require_dtype(refs, "dst", (DType.float32,))
        _check_result(refs["dst"], arch)


def _check_under_tile(ref: Ref, role: str, start: int, edge: int, arch: Arch) -> None:
    """Rows are wired to partitions of SBUF, and columns to partitions of PSUM.

    The vendor's allocator may move a short tile under the position. We use the array's tile at the
    operand instead, which gives the same result.
    """
    shift, spare = start - ref.first_partition, arch.core.statebuf.num_partitions
    spare = 0 if manual_address(ref.buffer) else spare - buffer_of(ref.buffer).partitions
    if ref.first_partition % edge or not 0 <= shift <= spare:
        message = f"{ref.describe(role)} starts on partition {ref.first_partition}"
        raise Error(f"{message}, but tile_position puts it on {start}", "bad-tile")


@rule(nki.MatmulOp)
def _dense(op: nki.MatmulOp, refs: Refs, arch: Arch) -> None:
    if op.perf_mode:
        return
    if op.is_transpose:
        if arch.has(Feature.TRANSPOSE_MODE):
            like = refs["stationary"].dtype
            require_dtype(refs, "moving", (like,), " like stationary, to transpose")
        _check_pe_transpose(refs, "stationary", arch)
    if not (op.is_transpose and arch.has(Feature.TRANSPOSE_MODE)):
        _check_factors(refs, arch.core.pe.dtypes, f" on {arch}")


@rule(nki.MatmulSparseOp)
def _sparse(op: nki.MatmulSparseOp, refs: Refs, arch: Arch) -> None:
    require(arch, Feature.SPARSE_MATMUL)
    narrow = tuple(dtype for dtype in arch.core.pe.dtypes if dtype not in FLOAT32S)
    _check_factors(refs, narrow, " for a sparse matmul")
    require_all_columns(op, refs, "a sparse matmul")


def _check_factors(refs: Refs, dtypes: tuple[DType, ...], why: str) -> None:
    require_dtype(refs, "stationary", dtypes, why)
    stationary = refs["stationary"].dtype
    partners = tuple(dtype for dtype in dtypes if (dtype in FLOAT32S) == (stationary in FLOAT32S))
    require_dtype(refs, "moving", partners, f" to go with {stationary}")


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
