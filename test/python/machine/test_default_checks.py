"""An ordinary call reports all that the checks find, each with its iteration."""

import warnings

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import line_of, refused, stored, tile, warned

import neuron_mlir

ONES = np.ones((4, 8), np.float32)


def found(kernel, *args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        neuron_mlir.compile(neuron_mlir.trace(kernel, args)).run(*args, **options)
    return [each.message for each in caught if each.message.code != "not-portable"]


def notes(finding):
    return " / ".join(note.message for note in finding.all_notes())


def two_faults(x):
    total = nl.load(x)
    for step in range(3):
        first = nl.zeros((4, 8), nl.float32) if step != 1 else tile(4, 8)
        nisa.tensor_tensor(total, total, first, nl.add)
    nl.copy(tile(4, 8))  # harmless
    for _ in nl.dynamic_range(2):
        nisa.tensor_tensor(total, total, tile(4, 8), nl.multiply)
    return stored(total)


def test_each_read_of_unwritten_data_is_reported_although_one_hides_the_other():
    def kernel(x):
        total = nl.add(nl.load(x), tile(4, 8))
        nl.copy(tile(4, 8))
        return stored(nl.subtract(total, tile(4, 8)))

    lines = [line_of(kernel, "nl.add"), line_of(kernel, "nl.subtract")]
    assert [(w.code, w.stack[0].line) for w in found(kernel, ONES)] == [
        ("uninitialised", line) for line in lines
    ]


def test_a_finding_names_its_iteration():
    first, second = found(two_faults, ONES)
    assert "in the iteration where step = 1" in notes(first)
    assert "in iteration 1 of a dynamic loop" in notes(second)


def test_the_iteration_survives_a_file(tmp_path):
    neuron_mlir.compile(neuron_mlir.trace(two_faults, (ONES,))).save(tmp_path / "k.nprog")
    with refused("uninitialised", "where step = 1") as caught:
        neuron_mlir.load(tmp_path / "k.nprog").run(ONES, check=True)
    assert [error.code for error in caught.value.others] == ["uninitialised"]


def test_the_checks_can_be_skipped():
    assert not found(two_faults, ONES, check=False)


def test_every_race_between_cores_is_reported():
    def kernel(x):
        outs = [nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2)]
        nl.store(outs[0], own := nl.add(nl.load(x), nl.program_id(0)))
        nl.store(outs[1], own)
        return outs

    assert [w.code for w in found(nki.jit(kernel)[2], ONES)] == ["core-race"] * 2


def test_checks_change_no_byte_that_was_written():
    def kernel(x):
        first, second = (nl.ndarray(x.shape, x.dtype, address=(0, 0)) for _ in range(2))
        nisa.dma_copy(first, x)
        nisa.memset(second, 7.0)
        return stored(first)

    with warned("overwritten-tile"):
        assert (nki.jit(kernel)(ONES) == 7).all()


def scan(dst, t):
    nisa.tensor_tensor_scan(dst, t, t, 0.0, nl.add, nl.maximum)


INTEGER_WORK = {
    "product": lambda dst, t: nisa.tensor_scalar(dst, t, nl.multiply, 3),
    "middle stage": lambda d, t: nisa.tensor_scalar(
        d, t, nl.multiply, 3, False, nl.subtract, 2**24
    ),
    "activation": lambda dst, t: nisa.activation(dst, nl.copy, t, scale=3.0),
    "sum": lambda dst, t: nisa.tensor_reduce(dst[:, :1], nl.add, t, [1]),
    "scan": scan,
}


@pytest.mark.parametrize("work", INTEGER_WORK.values(), ids=INTEGER_WORK)
def test_a_rounded_result_is_reported_and_an_exact_one_is_not(work):
    def kernel(dtype):
        return lambda x: work(tile(1, 4, dtype=dtype), nl.load(x))

    odd, even = np.int32([[2**23 + 1] * 3 + [0]]), np.int32([[2**23] * 4])
    assert [w.code for w in found(kernel(nl.int32), odd)] == ["rounded-integer"]
    assert not found(kernel(nl.int32), even) and not found(kernel(nl.float32), odd)


@pytest.mark.parametrize("size", [16, 3000])
def test_a_gather_outside_its_data_is_reported(size):
    def kernel(indices):
        nisa.nc_n_gather(picked := tile(1, 2), nl.ones((1, size), nl.float32), nl.load(indices))
        return stored(picked)

    assert not found(kernel, np.uint32([[0, size - 1]]))
    (stray,) = found(kernel, np.uint32([[0, size]]))
    assert stray.code == "stray-index" and f"from index {size}," in stray.message


def test_a_local_gather_outside_its_data_is_reported():
    def kernel(index):
        nisa.local_gather(tile(16, 16), nl.ones((16, 8), nl.float32), nl.load(index))

    assert not found(kernel, np.full((16, 1), 7, np.uint16))
    assert [w.code for w in found(kernel, np.full((16, 1), 8, np.uint16))] == ["stray-index"]


def test_a_rounded_constant_is_reported():
    def kernel(x):
        nisa.tensor_scalar(tile(1, 1, dtype=nl.uint8), nl.load(x), nl.equal, 2**24 + 1)
        nisa.tensor_scalar(tile(1, 1, dtype=nl.int32), nl.load(x), nl.bitwise_and, 2**24 + 1)

    assert [w.code for w in found(kernel, np.int32([[2**24]]))] == ["rounded-integer"]
