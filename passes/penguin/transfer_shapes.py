"""The part of `legalize-shapes` that concerns DMA, and the other users of plain addresses.

Each function takes one step, and returns the ops that then still need looking at.
"""

from collections.abc import Callable, Iterator
from typing import Any

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.collectives import TypedCollective
from neuron_mlir.dialects.instructions.cores import Exchange
from neuron_mlir.dialects.instructions.dma import Dma, DmaTranspose
from neuron_mlir.dialects.neuron import DgeMode, Ref, Tile
from neuron_mlir.numerics.views import View
from neuron_mlir.passes import shapes
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin import staging
from neuron_mlir.passes.penguin.staging import Moves
from neuron_mlir.wire.transfers import MAX_RUN

_LONG_RUN = 512  # elements


def _dma(op: Dma, arch: Arch) -> Moves:
    assert op.dge_mode is not None
    (_, dst), (_, src) = op.refs()
    if (dst.alias or src.alias) and (dst.rows or src.rows):
        return _indexed_dma(op, arch)
    if (halves := _evenly_divided(dst, src)) and not staging.overwrites(dst, src):
        return _split(op, iter(halves))
    rooms = [shapes.dma_room(ref.tile, op.dge_mode.data) for ref in (dst, src)]
    if all(room.fits for room in rooms):
        return []
    if staging.overwrites(dst, src):
        return [*staging.stage_in_hbm(op, "src", arch), op]
    tiles = (map(shapes.unflatten, views) for views in shapes.cut(rooms))
    return _split(op, ((dst.with_tile(d), src.with_tile(s)) for d, s in tiles))


def _evenly_divided(dst: Ref, src: Ref) -> list[tuple[Ref, Ref]]:
    """A long row whose length has no large factor, as whole runs and a rest."""
    count = dst.shape[-1] if dst.shape else 1
    if count <= MAX_RUN // 4 or dst.shape != src.shape or dst.alias or src.alias:
        return []
    runs = (shapes.dma_runs(ref.tile).shape[-1] for ref in (dst, src))
    if min(runs) >= _LONG_RUN or {ref.tile.free.strides[-1] for ref in (dst, src)} != {1}:
        return []

    def piece(ref: Ref, start: int, size: int) -> Ref:
        free = ref.tile.free
        return ref.with_tile(
            ref.tile.with_free(free.with_dims([*free.dims[:-1], (size, 1)], start))
        )

    whole = count - count % _LONG_RUN
    return [(piece(dst, *span), piece(src, *span)) for span in ((0, whole), (whole, count - whole))]


def _split(op: ChipInstruction, sides: Iterator[tuple[Ref, Ref]]) -> Moves:
    parts = op.parts()
    pieces: Moves = [op.of(op.location, **parts | {"dst": d, "src": s}) for d, s in sides]
    replace(op, pieces)
    return pieces


def _indexed_dma(op: Dma, arch: Arch) -> Moves:
    """Both sides become [rows, repeats, a contiguous run], of one shape."""
    refs = dict(op.refs())
    rows = next(ref.shape[0] for ref in refs.values() if ref.rows)
    for role, ref in refs.items():
        if ref.rows and (moves := staging.stage_row_index(op, role, arch)):
            return [*moves, op]
        if ref.shape[:1] != (rows,):
            return [*staging.stage_in_hbm(op, role, arch, rows), op]
    dst, src = refs.values()
    if shapes.row_runs(dst, src) is not None:
        return []
    if staging.interferes(dst, src):
        return [*staging.stage_in_hbm(op, "src", arch), op]
    pieces = shapes.cut_rows(shapes.row_of(dst), shapes.row_of(src))
    return _split(op, ((_with_row(dst, d), _with_row(src, s)) for d, s in pieces))


def _with_row(ref: Ref, row: View) -> Ref:
    lead = ref.tile.free.dims[: ref.memory is Memory.HBM]
    return ref.with_tile(ref.tile.with_free(row.with_dims([*lead, *row.dims])))


def _dma_transpose(op: DmaTranspose, arch: Arch) -> Moves:
    """Unroll dimensions until a queue can describe both sides, or a gather has only two."""
    (_, dst), (_, src) = op.refs()
    if src.rows:
        if moves := staging.stage_row_index(op, "src", arch):
            return [*moves, op]
        spare = [(n, axis) for axis, n in enumerate(src.shape[1:-1], 1) if n > 1]
    else:
        fits = all(shapes.dma_room(ref.tile, DgeMode.none).fits for ref in (dst, src))
        if src.alias or (not fits and staging.interferes(dst, src)):
            return [*staging.stage_in_hbm(op, "src", arch), op]
        spare = [] if fits else [(n, axis) for axis, n in enumerate(src.shape) if n > 1]
    if not spare:
        return []
    count, axis = min(spare)
    across = op.permutation(len(src.shape))[axis]
    return _split(op, ((_entry(dst, across, i), _entry(src, axis, i)) for i in range(count)))


def _entry(ref: Ref, axis: int, index: int) -> Ref:
    """One entry along an axis of `ref.shape`, which stays as a dimension of size 1."""
    tile, axis = ref.tile, axis - (ref.memory is not Memory.HBM)
    if axis < 0:
        return ref.with_tile(Tile(tile.start + index * tile.step, 1, tile.free))
    dims = tile.free.dims
    dims[axis] = 1, tile.free.strides[axis]
    return ref.with_tile(tile.with_free(tile.free.with_dims(dims, index * dims[axis][1])))


def _exchange(op: Exchange, arch: Arch) -> Moves:
    """The other core needs no more than an address for dst."""
    (_, dst), (_, src) = op.refs()
    moves: Moves = []
    if src.alias or not shapes.fits_a_bundle(src.tile) or staging.interferes(dst, src):
        moves += staging.stage_by_dma(op, "src", arch)
    if dst.alias or dst.tile.step != 1 or not dst.tile.free.is_dense:
        moves += staging.stage_by_dma(op, "dst", arch)
    return moves


def _collective(op: TypedCollective, arch: Arch) -> Moves:
    moves: Moves = []
    for role, ref in op.refs():
        if not shapes.fits_a_trigger(ref):
            stage = staging.stage_in_hbm if ref.memory is Memory.HBM else staging.stage_by_dma
            moves += stage(op, role, arch)
    return moves


def _load_or_store(op: ChipInstruction, arch: Arch) -> Moves:
    ((role, ref),) = op.refs()
    return staging.stage_in_hbm(op, role, arch) if ref.alias else []


TRANSFERS: dict[type[ChipInstruction], Callable[[Any, Arch], Moves]] = {
    penguin.DmaOp: _dma,
    penguin.DmaTransposeOp: _dma_transpose,
    penguin.ExchangeOp: _exchange,
    penguin.CollectiveOp: _collective,
    penguin.RegisterLoadOp: _load_or_store,
    penguin.RegisterStoreOp: _load_or_store,
}
