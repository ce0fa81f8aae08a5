"""A matmul in MXFP8, quantized on chip. Run it with `neuron-run examples/mx_matmul.py`."""

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def mx_matmul(a, b):
    """a.T @ b for a [512, M] and b [512, N], in one instruction."""
    (stationary, stationary_scale), (moving, moving_scale) = quantized(a), quantized(b)
    total = nl.ndarray((a.shape[1], b.shape[1]), nl.float32, nl.psum)
    nisa.nc_matmul_mx(total, stationary, moving, stationary_scale, moving_scale)
    out = nl.ndarray(total.shape, nl.float32, nl.shared_hbm)
    nl.store(out, nl.copy(total))
    return out


def quantized(x):
    """A container takes four consecutive rows, so each 32 rows of a column share a scale."""
    rows = nl.load(x.reshape_dim(0, (-1, 4)))
    shape = rows.shape[0], x.shape[1]
    data, scales = nl.ndarray(shape, nl.float8_e4m3fn_x4), nl.ndarray(shape, nl.float8_e8m0fnu)
    nisa.quantize_mx(data, rows.permute((0, 2, 1)), scales)
    return data, scales


def rounded(x):
    """The scale of a block brings its largest value between 128 and 256."""
    blocks = x.astype(np.float64).reshape(-1, 32, x.shape[1])
    scales = 2 ** (np.floor(np.log2(np.abs(blocks).max(axis=1, keepdims=True))) - 7)
    return ((blocks / scales).astype(ml_dtypes.float8_e4m3fn) * scales).reshape(x.shape)


def main():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(512, n)).astype(ml_dtypes.bfloat16) for n in (128, 512))
    np.testing.assert_allclose(mx_matmul(a, b), rounded(a).T @ rounded(b), atol=1e-4)
    print(f"a.T @ b in MXFP8 for a{list(a.shape)} and b{list(b.shape)} matches NumPy")


if __name__ == "__main__":
    main()
