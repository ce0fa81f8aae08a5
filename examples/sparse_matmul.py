"""A matmul by weights that are 4:16 sparse. Run it with `neuron-run examples/sparse_matmul.py`."""

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

RATIO = 4


@nki.jit
def sparse_matmul(weights, tags, x):
    """dense.T @ x for x [512, N], with the [128, M] weights that stand for dense [512, M]."""
    moving = nl.load(x.reshape_dim(0, (RATIO, -1)).permute((1, 0, 2)))
    total = nl.ndarray((weights.shape[1], x.shape[1]), nl.float32, nl.psum)
    nisa.nc_matmul_sparse(total, moving, nl.load(weights), nl.load(tags), RATIO)
    out = nl.ndarray(total.shape, nl.float32, nl.shared_hbm)
    nl.store(out, nl.copy(total))
    return out


def pruned(dense):
    """Keep the largest quarter of each group: the rows of a column that are equal modulo 32."""
    groups = dense.reshape(-1, 32, dense.shape[1])
    rank = (-np.abs(groups)).argsort(axis=0).argsort(axis=0)
    return np.where(rank < len(groups) // RATIO, groups, 0).reshape(dense.shape)


def main():
    rng = np.random.default_rng(0)
    dense = pruned(rng.normal(size=(512, 128))).astype(ml_dtypes.bfloat16)
    x = rng.normal(size=(512, 256)).astype(ml_dtypes.bfloat16)
    got = sparse_matmul(*nisa.compress_sparse(dense, RATIO), x)
    np.testing.assert_allclose(got, dense.astype(np.float64).T @ x.astype(np.float64), atol=1e-4)
    print(f"w.T @ x for sparse w{list(dense.shape)} and x{list(x.shape)} matches NumPy")


if __name__ == "__main__":
    main()
