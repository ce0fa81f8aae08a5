"""What overrides the tiler's choices."""

from dataclasses import dataclass
from typing import Literal

from neuron_mlir.passes.linalg.tiling.windows import WIDTH


@dataclass(frozen=True)
class TilingOptions:
    partition_axis: Literal["cheapest", "first", "last"] = "cheapest"
    """Which loop of each op runs across the partitions."""
    stationary: Literal["cheapest", "first", "last"] = "cheapest"
    """Which factor of a contraction is stationary: the one with the result's first or last loop."""
    width: int = WIDTH
    """The most elements that a tile has in a partition."""
    row_blocks: int | None = None
    """How many tiles of a contraction's result share each tile of its moving factor: 1 to 4."""
    resident_bytes: int | None = None
    """How much of each partition of SBUF is kept filled. Beyond that, tiles wait in HBM."""
    arrange_constants: bool = True
    """Lay each constant out as the tiles that are loaded of it."""
    fuse: bool = True
    """Without it, every value that a reduction gives or several ops read goes through HBM."""
