"""The end of a call: a failure changes no argument, and shared memory is found exactly."""

import sys
import warnings
from itertools import permutations

import nki
import nki.language as nl
import numpy as np
import pytest
from support import F32, refused, stored, warned

import neuron_mlir
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.machine.overlaps import overlaps_itself, shared_pair


def clear(tensors):
    zeros = nl.zeros(tensors[0].shape, nl.float32)
    for tensor in tensors:
        nl.store(tensor, zeros)
    nl.device_print("cleared", zeros)
    return stored(zeros)


def program_for(arrays):
    return neuron_mlir.compile(neuron_mlir.trace(clear, (arrays,)))


WAYS = {
    "kernel": lambda arrays: nki.jit(clear)(arrays),
    "program": lambda arrays: program_for(arrays).run(*arrays),
    "ranks": lambda arrays: neuron_mlir.simulate_ranks(clear, [([a],) for a in arrays]),
}


@pytest.fixture(params=WAYS)
def call(request):
    return WAYS[request.param]


@pytest.fixture
def arrays():
    return [np.ones((2, 3), F32) for _ in range(3)]


def fail_the_last_time(count):
    """A function that returns its first argument until it is called for the `count`th time."""
    left = iter(range(count - 1))

    def function(first, *args, **kwargs):
        if next(left, None) is None:
            raise OSError("broken")
        return first

    return function


def test_a_call_that_succeeds_updates_every_argument(call, arrays):
    call(arrays)
    assert not np.any(arrays)


def test_a_warning_made_an_error_changes_nothing(call, arrays):
    arrays[-1].flags.writeable = False
    with pytest.raises(neuron_mlir.KernelWarning, match="read-only"):
        call(arrays)
    assert np.all(arrays)


def test_shared_memory_changes_nothing(call, arrays):
    with refused("bad-argument", "shares memory"):
        call([*arrays, arrays[-1][::-1]])
    assert np.all(arrays)


@pytest.mark.parametrize("step", ["print", "like_arguments"])
@pytest.mark.parametrize("way", WAYS)
def test_a_failure_to_print_or_convert_changes_nothing(way, step, arrays, monkeypatch):
    broken = fail_the_last_time(3 if way == "ranks" else 1)
    monkeypatch.setattr(f"neuron_mlir.driver.delivery.{step}", broken, raising=False)
    with pytest.raises(OSError, match="broken"):
        WAYS[way](arrays)
    assert np.all(arrays)


def test_an_observer_that_fails_changes_nothing(call, arrays):
    options = RunOptions(after_run=fail_the_last_time(1))
    with using_options(options), pytest.raises(OSError, match="broken"):
        call(arrays)
    assert np.all(arrays)


def test_an_array_whose_elements_overlap_is_not_written():
    row = np.arange(4, dtype=F32)
    windows = np.lib.stride_tricks.sliding_window_view(row, 3, writeable=True)
    with warned("read-only"):
        nki.jit(clear)([windows])
    assert row.tolist() == [0, 1, 2, 3]


def test_ranks_may_share_what_none_of_them_updates():
    shared = np.broadcast_to(F32(1), (2, 3))
    with warnings.catch_warnings(action="ignore"):
        assert not np.any(WAYS["ranks"]([shared, shared]))


def test_overlaps_are_those_of_the_bytes():
    rng, memory = np.random.default_rng(0), np.zeros(400, np.uint8)
    outcomes = set()
    for _ in range(500):
        arrays, cells = [], []
        for _ in range(3):
            size, shape = rng.choice([1, 2, 4]), rng.integers(1, 4, rng.integers(0, 3))
            start, strides = rng.integers(150, 200), rng.integers(-20, 20, len(shape))
            arrays.append(np.ndarray(shape, f"u{size}", memory, start, strides))
            firsts = [start + int(np.dot(index, strides)) for index in np.ndindex(*shape)]
            cells.append({first + byte for first in firsts for byte in range(size)})
            assert overlaps_itself(arrays[-1]) == (len(cells[-1]) < arrays[-1].nbytes)
        written = set(np.flatnonzero(rng.random(3) < 0.5))
        pairs = [(a, b) for a, b in permutations(range(3), 2) if cells[a] & cells[b]]
        found = shared_pair(arrays, written)
        assert found in ([pair for pair in pairs if pair[0] in written] or [None])
        outcomes.add(found)
    assert len(outcomes) == 7


def steps_of(function, *args):
    """How many lines of Python it runs."""
    count = 0

    def tracer(frame, event, argument):
        nonlocal count
        count += 1
        return tracer

    earlier = sys.gettrace()
    sys.settrace(tracer)
    try:
        function(*args)
    finally:
        sys.settrace(earlier)
    return count


def test_the_work_of_a_call_is_linear_in_its_arguments(call, capsys):
    def steps(count):
        columns = np.split(np.ones((2, count), F32), count, axis=1)  # their ranges all overlap
        call(columns)  # to fill what is memoised
        return steps_of(call, columns)

    small, medium, large = map(steps, (30, 60, 120))
    assert large - medium < 2.05 * (medium - small)


def test_arguments_are_found_by_name_without_a_search(capsys):
    comparisons = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            comparisons.append(other)
            return str.__eq__(self, other)

    arrays = [np.ones((1, 1), F32) for _ in range(100)]
    program = program_for(arrays)
    program.run(**dict(zip(map(Name, program.argument_names), arrays, strict=True)))
    assert not np.any(arrays) and len(comparisons) < 20 * len(arrays)
