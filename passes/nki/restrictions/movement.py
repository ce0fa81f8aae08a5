"""Restrictions on DMA."""

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import DgeMode
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.restrictions.operands import Restrictions
from neuron_mlir.passes.nki.rules.base import Refs
from neuron_mlir.passes.nki.rules.movement import XBAR_COLUMNS, XBAR_ROWS
from neuron_mlir.portability import ACCESS_PATTERNS, API_REFERENCE, Restriction


def named_engine(op: nki.DmaCopyOp, refs: Refs, arch: Arch) -> Restrictions:
    if op.engine and not (op.dge_mode and op.dge_mode.data is DgeMode.hwdge):
        problem = "a DMA can name its engine only with dge_mode hwdge"
        yield Restriction(problem, API_REFERENCE, "pass that mode, or leave the engine out")


def partition_steps(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    """A step of 0 is how `nl.broadcast_to` crosses partitions."""
    for role, ref in refs.items():
        if ref.tile.step not in (0, 1) and ref.tile.partitions > 1:
            problem = f"{ref.describe(role)} steps across partitions by {ref.tile.step}"
            yield Restriction(
                f"{problem}, but the vendor takes consecutive ones",
                ACCESS_PATTERNS,
                "move one partition at a time, or use nisa.nc_stream_shuffle",
            )


def indexed_copy(op: nki.DmaCopyOp, refs: Refs, arch: Arch) -> Restrictions:
    for role, other in (("dst", "src"), ("src", "dst")):
        if (index := refs[role].rows) is None:
            continue
        if index.pattern.elements > 1:
            problem = f"the vector_offset of {refs[role].describe(role)} is {index.shape}"
            yield Restriction(
                f"{problem}, but a copy takes one column",
                API_REFERENCE,
                "make one transfer for each column",
            )
        if op.adds and refs[other].memory is not Memory.SBUF:
            problem = f"{refs[other].describe(other)} is in HBM"
            yield Restriction(
                f"{problem}, but a DMA that adds through an index has its other side in SBUF",
                API_REFERENCE,
                "go through a tile",
            )


def indexed_transpose(op: nki.DmaTransposeOp, refs: Refs, arch: Arch) -> Restrictions:
    if (index := (src := refs["src"]).rows) is None:
        return
    rows, *middle, columns = src.shape
    needs = {
        "a src of 2-byte elements": src.dtype.size == 2,
        f"a multiple of {XBAR_ROWS} rows": rows % XBAR_ROWS == 0,
        f"at most {XBAR_COLUMNS} columns": columns <= XBAR_COLUMNS,
        "a size of 1 in dimension 1 or 2 of four": len(middle) < 2 or 1 in middle,
        "a uint32 index": index.dtype is DType.uint32,
        "an index of two dimensions": len(index.shape) == 2,
        f"an index on a multiple of {XBAR_ROWS} partitions": index.shape[0] % XBAR_ROWS == 0,
    }
    if unmet := [need for need, is_met in needs.items() if not is_met]:
        yield Restriction(
            f"a transpose that gathers needs {' and '.join(unmet)}, but has {src.dtype}"
            f"{list(src.shape)} by {index.dtype}{list(index.shape)}",
            API_REFERENCE,
            "meet that, or gather with nisa.dma_copy and then transpose",
        )


def exchange(op: nki.SendRecvOp, refs: Refs, arch: Arch) -> Restrictions:
    if (dst := refs["dst"].shape) != (src := refs["src"].shape):
        problem = f"{op.name} needs one shape, but src has {src} and dst {dst}"
        yield Restriction(problem, API_REFERENCE, "reshape one of them")
