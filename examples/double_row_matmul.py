"""An FP8 matmul at two rows a cycle. Run it with `neuron-run examples/double_row_matmul.py`."""

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def double_row_matmul(a, b):
    """a.T @ b for a [K, M] and b [K, N]. Each instruction takes 256 rows of K, two a partition."""
    total = nl.ndarray((a.shape[1], b.shape[1]), nl.float32, nl.psum)
    depth = 2 * nl.tile_size.pmax
    for start in range(0, a.shape[0], depth):
        stationary = nl.load(a[nl.ds(start, depth)].reshape_dim(0, (-1, 2)))
        moving = nl.load(b[nl.ds(start, depth)].reshape_dim(0, (-1, 2)))
        nisa.nc_matmul(total, stationary, moving, perf_mode=nisa.matmul_perf_mode.double_row)
    out = nl.ndarray(total.shape, nl.float32, nl.shared_hbm)
    nl.store(out, nl.copy(total))
    return out


def main():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(1024, n)).astype(ml_dtypes.float8_e4m3) for n in (128, 512))
    want = a.astype(np.float64).T @ b.astype(np.float64)
    np.testing.assert_allclose(double_row_matmul(a, b), want, atol=1e-4)
    print(f"a.T @ b for FP8 a{list(a.shape)} and b{list(b.shape)} matches NumPy")


if __name__ == "__main__":
    main()
