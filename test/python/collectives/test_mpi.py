"""Jobs under `mpiexec`, with one rank in each process."""

import subprocess
import sys
from pathlib import Path

from support import ROOT

BIN = Path(sys.executable).parent

JOBS = """\
import sys
import nki.collectives as ncc, nki.isa as nisa, nki.language as nl, numpy as np, ml_dtypes
import neuron_mlir

def summed(x, group=(0, 1, 2), rows=4, op=nl.add):
    total, out = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
    nisa.dma_copy(total[:rows], x[:rows])
    ncc.all_reduce([total], [total], [group], op)
    nisa.dma_copy(out, total)
    return out

def crossed(x, rank):
    return [summed(x, sorted([rank, (rank + step) % 3])) for step in (1, -1)]

x = np.random.default_rng(0).normal(size=(3, 4, 50)).astype(ml_dtypes.bfloat16)
jobs = [(a,) for a in x]
here = neuron_mlir.simulate_ranks(summed, jobs, algorithm="ring", mpi=False)
there = neuron_mlir.simulate_ranks(summed, jobs, algorithm="ring")
(rank,) = (rank for rank, out in enumerate(there) if out is not None)
seen = [there[rank].tobytes() == here[rank].tobytes()]
for kernel, jobs in [
    (crossed, [(x[r], r) for r in range(3)]),
    (summed, [{"x": x[r], "rows": 4 - (r == 1)} for r in range(3)]),
    (summed, [{"x": x[r], "op": nl.maximum if r else nl.add} for r in range(3)]),
    (summed, jobs[:2]),
]:
    try:
        neuron_mlir.simulate_ranks(kernel, jobs, check=True)
    except neuron_mlir.Error as error:
        seen.append(error.code)
sys.stdout.write(f"{rank} {seen}\\n")
if rank < 2:
    neuron_mlir.simulate_ranks(summed, [(a,) for a in x])
"""


def mpiexec(count, script):
    command = [BIN / "mpiexec", "-n", str(count), BIN / "neuron-run", "--mpi", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def test_the_example():
    done = mpiexec(4, ROOT / "examples" / "tensor_parallel_mlp.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(done.stdout.splitlines()) == [
        f"rank {rank} matches the one-rank result" for rank in range(4)
    ]


def test_the_bits_are_those_of_one_process_and_every_fault_reaches_every_rank(tmp_path):
    (script := tmp_path / "jobs.py").write_text(JOBS)
    done = mpiexec(3, script)
    seen = [True, "deadlock", "uninitialised", "unmatched-ranks", "usage"]
    assert sorted(done.stdout.splitlines()) == [f"{rank} {seen}" for rank in range(3)]
    assert done.returncode != 0 and done.stderr.count("error:") == 1
    assert "rank 2 ends without joining this job [unmatched-ranks]" in done.stderr
