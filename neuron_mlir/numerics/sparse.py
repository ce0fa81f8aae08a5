"""Structured sparsity: a stationary operand that keeps one in `ratio` of its values.

The moving operand is [K, ratio, N], and its element [p, j] is row `j * K + p` of the dense
contraction. Partitions 32 apart form a group. A weight in partition p with tag t multiplies
`moving[p % 32 + 32 * (t // ratio), t % ratio]`, so each group keeps K / 32 of its dense rows.
Tags are four bits each, four to a 16-bit word, from the last column down, low bits first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error, caller, one_of
from neuron_mlir.numerics.casts import Bits, Floats

RATIOS = (2, 3, 4)
TAGS_PER_WORD = 4

_TAG_BITS = 4
_GROUPS = 32
_SHIFTS = _TAG_BITS * np.arange(TAGS_PER_WORD, dtype=np.uint16)


def _dense_rows(tags: NDArray[Any], ratio: int) -> NDArray[Any]:
    """The row of the dense contraction that each weight stands for."""
    quadrant, candidate = np.divmod(tags.astype(np.intp), ratio)
    group = np.arange(len(tags))[:, np.newaxis] % _GROUPS
    rows: NDArray[Any] = candidate * len(tags) + quadrant * _GROUPS + group
    return rows


def _expand(weights: Floats, words: Bits, ratio: int) -> Floats:
    """The dense [ratio * K, M] matrix. A tag that points outside its group selects nothing."""
    rows, columns = weights.shape
    tags = (words[..., np.newaxis] >> _SHIFTS & 15).reshape(rows, -1)[:, columns - 1 :: -1]
    is_valid = tags < ratio * rows // _GROUPS
    dense = np.zeros((ratio * rows, columns), np.float32)
    np.add.at(dense, (_dense_rows(tags, ratio)[is_valid], is_valid.nonzero()[1]), weights[is_valid])
    return dense


def product(weights: Floats, words: Bits, moving: Floats, ratio: int) -> Floats:
    """`stationary.T @ moving` for compressed weights, and moving as [K, ratio * N]."""
    rows = moving.reshape(len(moving), ratio, -1).swapaxes(0, 1).reshape(ratio * len(moving), -1)
    result: Floats = _expand(weights, words, ratio).T @ rows
    return result


def compress(dense: NDArray[Any], compress_ratio: int) -> tuple[NDArray[Any], NDArray[np.uint16]]:
    """Compress a [ratio * K, M] matrix into the `stationary` and `tags` of `nc_matmul_sparse`.

    K is 32, 64 or 128. Of the rows that are equal modulo 32, each column may have at most K / 32
    nonzero: nothing is pruned. The matching `moving` is `x.reshape(ratio, K, N).swapaxes(0, 1)`.
    """
    dense, ratio = np.asarray(dense), compress_ratio
    is_ratio = isinstance(ratio, int | np.integer) and ratio in RATIOS
    if (
        not is_ratio
        or dense.ndim != 2
        or len(dense) / ratio / _GROUPS not in (1, 2, 4)
        or dense.shape[1] % 2
    ):
        need = f"a ratio of {one_of(RATIOS)}, that times 32, 64 or 128 rows, and even columns"
        message = f"compressing needs {need}, not {ratio} and the shape {dense.shape}"
        raise Error(message, "bad-argument", caller())
    kept, columns = len(dense) // ratio // _GROUPS, dense.shape[1]
    by_tag = dense.reshape(ratio, kept, _GROUPS, columns).swapaxes(0, 1)
    is_zero = by_tag.reshape(-1, _GROUPS, columns) == 0
    for group, column in np.argwhere((~is_zero).sum(axis=0) > kept)[:1]:
        found = f"column {column} has more than {kept} nonzero values in rows {group}, {group + 32}"
        raise Error(f"{found}, ...; prune it first", "not-sparse", caller())
    tags = is_zero.argsort(axis=0, kind="stable")[:kept].reshape(-1, columns)
    backwards = np.pad(tags[:, ::-1], [(0, 0), (0, -columns % TAGS_PER_WORD)]).astype(np.uint16)
    words = (backwards.reshape(len(tags), -1, TAGS_PER_WORD) << _SHIFTS).sum(-1, np.uint16)
    return np.take_along_axis(dense, _dense_rows(tags, ratio), axis=0), words
