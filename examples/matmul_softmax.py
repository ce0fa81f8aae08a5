"""softmax(a.T @ b) by rows, tiled. Run it with `neuron-run examples/matmul_softmax.py`."""

import sys
import time

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def matmul_softmax(a, b):
    """a is [K, M] and b is [K, N], since the Tensor engine sums over the partition axis."""
    (depth, rows), (_, columns) = a.shape, b.shape
    out = nl.ndarray((rows, columns), nl.float32, nl.shared_hbm)
    for band in spans(rows, nl.tile_size.gemm_stationary_fmax):
        height = band.stop - band.start
        scores = nl.ndarray((height, columns), nl.float32)
        for stripe in spans(columns, nl.tile_size.gemm_moving_fmax):
            total = nl.ndarray(scores[:, stripe].shape, nl.float32, nl.psum)
            for layer in spans(depth, nl.tile_size.pmax):
                nisa.nc_matmul(total, nl.load(a[layer, band]), nl.load(b[layer, stripe]))
            nisa.tensor_copy(scores[:, stripe], total)
        softmax_in_place(scores)
        nl.store(out[band, :], scores)
    return out


def softmax_in_place(tile):
    shift = nl.ndarray((tile.shape[0], 1), nl.float32)
    total = nl.ndarray((tile.shape[0], 1), nl.float32)
    nisa.tensor_reduce(shift, nl.maximum, tile, axis=1, negate=True)
    start_sum = nisa.reduce_cmd.reset_reduce
    nisa.activation(
        tile, nl.exp, tile, bias=shift, reduce_op=nl.add, reduce_res=total, reduce_cmd=start_sum
    )
    nisa.tensor_scalar(tile, tile, nl.multiply, nl.reciprocal(total))


def spans(size, step):
    slices = []
    for start in range(0, size, step):
        slices.append(slice(start, min(start + step, size)))
    return slices


def main():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(0, 0.3, (400, n)).astype(ml_dtypes.bfloat16) for n in (300, 1000))

    start = time.perf_counter()
    got = nki.simulate(matmul_softmax)(a, b)
    seconds = time.perf_counter() - start

    weights = np.exp(a.astype(np.float64).T @ b.astype(np.float64))
    error = np.abs(got / (weights / weights.sum(axis=1, keepdims=True)) - 1).max()
    print(f"softmax(a.T @ b) for bfloat16 a{list(a.shape)} and b{list(b.shape)}")
    print(
        f"traced, compiled and ran for NeuronCore {nisa.get_nc_version().name} in {seconds:.2f} s"
    )
    print(f"largest relative error against NumPy: {error:.1e}")
    if not error < 1e-4:
        sys.exit("the kernel does not match NumPy")


if __name__ == "__main__":
    main()
