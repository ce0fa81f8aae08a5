"""A running sum along rows of any length. Run it with `neuron-run examples/tiled_scan.py`."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

WIDTH = 2048


@nki.jit
def running_energy(x):
    """The cumulative sum of x * x. The Vector engine's accumulator carries it between tiles."""
    out = nl.ndarray(x.shape, nl.float32, nl.shared_hbm)
    command = nisa.reduce_cmd.reset_reduce
    for start in range(0, x.shape[1], WIDTH):
        columns = slice(start, min(start + WIDTH, x.shape[1]))
        tile = nl.load(x[:, columns])
        # This runs on the Vector engine too, so the compiler saves the accumulator around it.
        nisa.tensor_tensor(tile, tile, tile, nl.multiply)
        nisa.tensor_scalar_cumulative(tile, tile, nl.add, nl.add, 0.0, reduce_cmd=command)
        nl.store(out[:, columns], tile)
        command = nisa.reduce_cmd.reduce
    return out


def main():
    x = np.random.default_rng(0).normal(size=(100, 9000)).astype(np.float32)
    np.testing.assert_allclose(running_energy(x), (x.astype(np.float64) ** 2).cumsum(1), rtol=1e-5)
    print(f"the running sum of squares of x{list(x.shape)} matches NumPy")


if __name__ == "__main__":
    main()
