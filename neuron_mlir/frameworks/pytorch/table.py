"""All the ops of ATen that become linalg directly. PyTorch decomposes the others into these."""

from neuron_mlir.frameworks.pytorch import (
    images,
    lookups,
    movement,
    pointwise,
    products,
    reductions,
)
from neuron_mlir.frameworks.pytorch.results import Table

OPS: Table = {**movement.OPS, **reductions.OPS, **products.OPS, **lookups.OPS, **images.OPS}

NAMES = frozenset((*OPS, *pointwise.ARITHMETIC, *pointwise.TESTS))

KEPT_WHOLE = (
    "_safe_softmax.default",
    "all.default",
    "all.dim",
    "all.dims",
    "linear.default",
    "matmul.default",
    "scaled_dot_product_attention.default",
    "select_scatter.default",
    *(f"{kind}_pad{n}d.default" for kind in ("reflection", "replication") for n in (1, 2, 3)),
    *(f"upsample_{kind}.vec" for kind in ("nearest1d", "nearest2d", "nearest3d")),
    *(f"upsample_{kind}.vec" for kind in ("linear1d", "bilinear2d", "trilinear3d", "bicubic2d")),
)
"""PyTorch would decompose these too, into something that takes longer."""
