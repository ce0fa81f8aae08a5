"""An MLP whose hidden layer is split across four ranks, against the same kernel on one.

neuron-run --explain examples/tensor_parallel_mlp.py
mpiexec -n 4 neuron-run --mpi examples/tensor_parallel_mlp.py
"""

import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np

import neuron_mlir

RANKS, TILE = 4, 128


@nki.jit
def mlp(x_t, w_up, w_down, group=None):
    """relu(x @ w_up) @ w_down, summed over the group. `x_t` is x transposed."""
    (_, tokens), (hidden, width) = x_t.shape, w_down.shape
    x = nl.load(x_t)
    total = nl.ndarray((tokens, width), nl.float32, nl.psum)
    for start in range(0, hidden, TILE):
        up = nl.ndarray((TILE, tokens), nl.float32, nl.psum)
        nisa.nc_matmul(up, nl.load(w_up[:, start : start + TILE]), x)
        activated = nl.ndarray(up.shape, nl.float32, nl.sbuf)
        nisa.activation(activated, nl.relu, up)
        nisa.nc_matmul(total, activated, nl.load(w_down[start : start + TILE]))

    # A collective cannot reach a kernel's arguments or results, so it has tensors of its own.
    partial = nl.ndarray(total.shape, nl.float32, nl.shared_hbm, name="partial")
    summed = nl.ndarray(total.shape, nl.float32, nl.shared_hbm, name="summed")
    out = nl.ndarray(total.shape, nl.float32, nl.shared_hbm)
    nl.store(partial, nl.copy(total))
    if group is not None:
        ncc.all_reduce([partial], [summed], group, nl.add)
    nisa.dma_copy(out, partial if group is None else summed)
    return out


rng = np.random.default_rng(0)
x_t, w_up, w_down = (
    rng.normal(size=shape).astype(np.float32) / 8 for shape in [(128, 64), (128, 1024), (1024, 128)]
)
alone = mlp(x_t, w_up, w_down)
np.testing.assert_allclose(alone, np.maximum(x_t.T @ w_up, 0) @ w_down, atol=1e-5)

shards = zip(np.split(w_up, RANKS, axis=1), np.split(w_down, RANKS), strict=True)
group = ncc.ReplicaGroup([range(RANKS)])
outs = neuron_mlir.simulate_ranks(mlp, [(x_t, up, down, group) for up, down in shards])

for rank, out in enumerate(outs):
    if out is not None:  # under MPI, each process has the result of its own rank
        np.testing.assert_allclose(out, alone, atol=1e-5)
        print(f"rank {rank} matches the one-rank result\n", end="")
