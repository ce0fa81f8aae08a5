"""The time of collectives, against the textbook cost of each algorithm."""

import json

import nki.collectives as ncc
import nki.language as nl
import numpy as np
import pytest
from support import in_hbm, refused

import neuron_mlir
from neuron_mlir.tools import run

HOP, NETWORK_HOP, TRN1_DMA, TRN1_LINK, TRN1_NETWORK = 1500, 15000, 16 * 17.9, 384, 100
X = np.zeros((128, 1024), np.float32)


def gathering(x, *groups):
    whole = nl.ndarray((x.shape[0] * len(groups[0]), x.shape[1]), x.dtype, nl.shared_hbm)
    ncc.all_gather([in_hbm(x)], [whole], ncc.ReplicaGroup(groups), collective_dim=0)
    return in_hbm(whole)


def program_of(kernel, *args):
    return neuron_mlir.compile(neuron_mlir.trace(kernel, args, arch="trn1"))


def nanoseconds(program, **options):
    return program.estimate(**options).as_dict()["cores"][0]["busy_seconds"]["Collectives"] * 1e9


@pytest.mark.parametrize(
    ("groups", "options", "hop", "rate"),
    [
        ([range(0, 8, 2)], {}, HOP, TRN1_DMA),
        ([range(0, 8, 2), range(1, 8, 2)], {}, HOP, TRN1_LINK / 2),
        ([range(4)], {"ranks_per_node": 1}, NETWORK_HOP, TRN1_NETWORK),
    ],
)
def test_a_ring_takes_a_hop_and_a_share_for_each_other_rank(groups, options, hop, rate):
    time = nanoseconds(program_of(gathering, X, *groups), algorithm="ring", **options)
    assert time == pytest.approx(3 * (hop + X.nbytes / rate))


def test_the_algorithm_decides_how_many_hops_a_small_op_takes():
    program = program_of(gathering, X[:1, :1], range(16))
    hops = [nanoseconds(program, algorithm=name) / HOP for name in ("ring", "mesh")]
    assert hops == pytest.approx([15, 1], rel=0.01)


def test_engines_work_while_a_collective_is_under_way():
    def kernel(x, works):
        whole = gathering(x, range(8))
        for _ in range(works):
            nl.reciprocal(nl.ndarray(x.shape, x.dtype))
        return whole

    idle, busy = (program_of(kernel, X, works).estimate() for works in (0, 2))
    assert busy.seconds == idle.seconds
    assert busy.bottleneck == "collectives"


def test_only_the_ranks_of_a_permute_spend_time_on_it():
    def kernel(x):
        got = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        ncc.collective_permute([in_hbm(x)], [got], [(1, 2)])

    program = program_of(kernel, X)
    assert "Collectives" not in program.estimate().busy[0]
    assert nanoseconds(program, rank=1) == pytest.approx(X.nbytes / TRN1_DMA)
    assert nanoseconds(program, rank=2) == pytest.approx(X.nbytes / TRN1_DMA + HOP)
    with refused("bad-argument"):
        program.estimate(rank=-1)


def test_a_job_is_profiled_once_and_with_its_options(tmp_path, capsys):
    program = program_of(gathering, X[:2, :2], range(4))
    program.save(saved := tmp_path / "k.nprog")
    np.save(given := tmp_path / "x.npy", X[:2, :2])
    flags = [str(saved), "--ranks=4", "--algorithm=ring", "--profile", "--format=json"]
    for more in ([], ["-i", str(given)]):
        assert run.main([*flags, *more]) == 0
        (line,) = (text for text in capsys.readouterr().out.splitlines() if text.startswith("{"))
        assert json.loads(line)["seconds"] == program.estimate(algorithm="ring").seconds
