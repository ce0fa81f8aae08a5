"""Python state that changes in a dynamic loop gives the right result, or an error."""

import collections
import dataclasses
import functools
import io
import itertools
import logging
import os
import random

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import line_of, refused, run, stored, tile, warned

SEEN = []
STEP = 0


def bump(total, by):
    nisa.tensor_scalar(total, total, nl.add, float(by))


def rebinds_a_tile(total, loop):
    for _ in loop:
        total = nl.add(total, 1)


def swaps_tiles(total, loop):
    other = nl.zeros((1, 1), nl.float32)
    for _ in loop:
        bump(total, 1)
        total, other = other, total


def keeps_the_last_tile(total, loop):
    last = None
    for _ in loop:
        if last is not None:
            nisa.tensor_copy(total, last)
        last = nl.add(total, 1)


def counts(total, loop):
    count = 0
    for _ in loop:
        count += 1
    bump(total, count)


def acts_late(total, loop):
    count = 0
    for _ in loop:
        bump(total, (count := count + 1) == 40)


def global_number(total, loop):
    def advance():
        global STEP
        STEP += 1
        return STEP

    for _ in loop:
        bump(total, advance())


def class_attribute(total, loop):
    class Counter:
        value = 0

    for _ in loop:
        Counter.value += 1
        bump(total, Counter.value)


def slots(total, loop):
    @dataclasses.dataclass(slots=True)
    class Box:
        items: list

    box = Box([{"n": 0}])
    for _ in loop:
        box.items[0]["n"] += 1
        bump(total, box.items[0]["n"])


def rotates(total, loop):
    weights = collections.deque([1, 2])
    for _ in loop:
        weights.rotate()
        bump(total, weights[0])


def array(total, loop):
    counter = np.zeros(1)
    for _ in loop:
        counter += 1
        bump(total, counter[0])


def iterator(total, loop):
    numbers = itertools.count()
    for _ in loop:
        bump(total, next(numbers))


def draws(total, loop):
    for _ in loop:
        bump(total, random.random())


def enumerated(total, loop):
    for number, _ in enumerate(loop):
        bump(total, number)


def through_a_generator(total, loop):
    def indices():
        yield from loop

    for _, weight in zip(indices(), itertools.cycle([1, 2])):
        bump(total, weight)


def in_a_function(total, loop):
    count = 0

    def body(_):
        nonlocal count
        bump(total, count := count + 1)

    nl.fori_loop(0, 50, body)


def in_a_while_statement(total, loop):
    going, count = nisa.register_alloc(1), 0
    while going:
        bump(total, count := count + 1)
        nisa.register_move(going, 0)


def new_condition(total, loop):
    going = nisa.register_alloc(1)
    while going:
        nisa.register_store(tile(1, 1, dtype=nl.int32), going)
        going = nisa.register_alloc(0)


def carries_hbm(total, loop):
    last = stored(total)
    for _ in loop:
        last = stored(nl.add(nl.load(last), 1))


def carries_the_index(total, loop):
    previous = nisa.register_alloc(0)
    for index in loop:
        nisa.register_store(tile(1, 1, dtype=nl.int32), previous)
        previous = index


def knows_the_first_pass(total, loop):
    previous = None
    for index in loop:
        bump(total, previous is None)
        previous = index


def carries_a_shape(total, loop):
    last = tile(1, 2)
    for _ in loop:
        bump(total, last.shape[1])
        last = tile(1, 3)


def walks_over_a_tile(total, loop):
    row, byte = nl.ndarray((1, 64), nl.float32, address=(0, 0)), 0
    nisa.memset(row, 0.0)
    for _ in loop:
        nisa.memset(nl.ndarray((1, 1), nl.float32, address=(0, byte)), 1.0)
        byte += 4
    nisa.tensor_copy(total, row[:, 1:2])


SPELLINGS = [
    *(carries_the_index, knows_the_first_pass, carries_a_shape, walks_over_a_tile),
    *(rebinds_a_tile, swaps_tiles, keeps_the_last_tile, counts, acts_late, global_number),
    *(class_attribute, slots, rotates, array, iterator, draws, enumerated, through_a_generator),
    *(in_a_function, in_a_while_statement, new_condition, carries_hbm),
]


def total_of(body, trips):
    def kernel():
        total = nl.zeros((1, 1), nl.float32)
        body(total, nl.dynamic_range(trips() if callable(trips) else trips))
        return stored(total)

    return run(kernel).item()


@pytest.mark.parametrize("trips", [50, lambda: nisa.register_alloc(50)], ids=["constant", "loaded"])
@pytest.mark.parametrize("body", SPELLINGS)
def test_state_that_reaches_an_instruction_is_refused(body, trips):
    with refused("python-state", "traced once"):
        total_of(body, trips)


def test_the_error_names_the_loop_the_state_and_its_use():
    with refused("python-state", r"changes box.items\[0\]\['n'\] once") as caught:
        total_of(slots, 3)
    assert caught.value.stack[0].line == line_of(slots, "for _ in loop")
    assert caught.value.notes[0].where.line == line_of(bump, "tensor_scalar")


@pytest.mark.parametrize("trips", [0, lambda: nisa.register_alloc(0)], ids=["constant", "loaded"])
def test_a_flag_is_not_set_by_a_loop_that_may_not_run(trips):
    def flags(total, loop):
        has_run = False
        for _ in loop:
            has_run = True
        bump(total, has_run)

    assert total_of(flags, 3) == 1
    with refused("python-state", "has_run"):
        total_of(flags, trips)


def test_one_pass_needs_no_second():
    assert total_of(counts, 1) == 1


def test_names_addresses_and_logs_may_change(capsys, caplog):
    def body(total, loop):
        made = 0
        for _ in loop:
            one = nl.ndarray((1, 1), nl.float32, name=f"one{made}", address=(0, 8 * made))
            SEEN.append(made := made + 1)
            print("traced")
            logging.getLogger(__name__).warning("traced")
            nisa.memset(one, 1.0)
            nisa.tensor_tensor(total, total, nl.load(stored(one)), nl.add)

    SEEN.clear()
    assert total_of(body, 5) == 5
    assert (SEEN, capsys.readouterr().out, caplog.messages) == ([1], "traced\n", ["traced"])
    with warned("python-state", "cannot be told whether a change of made"):
        assert total_of(body, lambda: nisa.register_alloc(5)) == 5


class Tally(list):
    hits = 0

    def __call__(self):
        self.hits += 1
        return self.hits

    @staticmethod
    def static():
        SEEN.append(0)
        return len(SEEN)

    @property
    def computed(self):
        return self()


def oldest_first(table):
    key = next(iter(table))
    table[key] = table.pop(key)
    return table[key]


def grown(items):
    items.append(0)
    return len(items)


def in_the_environment():
    os.environ["PASSES"] += "."
    return len(os.environ["PASSES"])


SOURCES = {
    "call": Tally,
    "static": lambda: lambda: Tally.static(),
    "property": lambda: functools.partial(getattr, Tally(), "computed"),
    "method": lambda: list(range(2000)).pop,
    "wrapper": lambda: itertools.count().__next__,
    "generator": lambda: (n for n in range(999)).__next__,
    "order": lambda: functools.partial(oldest_first, {"a": 1, "b": 2}),
    "keyword": lambda: lambda *, items=[]: grown(items),
    "cache": lambda: lambda cached=functools.cache(list): grown(cached()),  # noqa: B008
    "stream": lambda: functools.partial(lambda s: s.write("x") + s.tell(), io.StringIO()),
    "numpy": lambda: lambda: np.random.rand(),
    "environment": lambda: in_the_environment,
}


@pytest.mark.parametrize("source", SOURCES)
def test_state_is_found_wherever_it_is_kept(source, monkeypatch):
    monkeypatch.setenv("PASSES", "")
    following = SOURCES[source]()

    def body(total, loop):
        for _ in loop:
            bump(total, following())

    with refused("python-state"):
        total_of(body, lambda: nisa.register_alloc(3))


def test_a_flag_that_outlives_the_call_is_put_back_for_the_probe():
    flags = set()

    def body(total, loop):
        for _ in loop:
            bump(total, not flags)
            flags.add("begun")

    with refused("python-state", "flags"):
        total_of(body, 3)


@pytest.mark.parametrize(("trips", "weight"), [(300, 0), (24, 200)])
def test_every_pass_of_a_counted_loop_is_probed(trips, weight):
    def body(total, loop):
        count = 0
        for _ in loop:
            for _ in range(weight):
                bump(total, 0)
            bump(total, (count := count + 1) == trips)

    with refused("python-state"):
        total_of(body, trips)


def test_one_loop_does_not_hide_another(monkeypatch):
    monkeypatch.setattr("neuron_mlir.tracing.doubts._MOST_INSTRUCTIONS", 4000)

    def cancels(total, loop):
        balance = 0
        for _ in loop:
            balance += 1
        for _ in nl.dynamic_range(nisa.register_alloc(2)):
            balance -= 1
        bump(total, balance)

    def nests(total, loop):
        outer = 0
        for _ in loop:
            inner = 0
            for _ in nl.dynamic_range(9000):
                bump(total, (inner := inner + 1) * 0)
            bump(total, (outer := outer + 1) == 3)

    with refused("python-state", "balance"):
        total_of(cancels, lambda: nisa.register_alloc(5))
    with refused("python-state", "outer"):
        total_of(nests, 3)


def test_an_assertion_of_a_later_pass_is_reported():
    def allowing(most, total, loop):
        count = 0
        for _ in loop:
            assert (count := count + 1) <= most
            bump(total, 1)

    with refused("python-state", "AssertionError"):
        total_of(functools.partial(allowing, 1), 4)
    with warned("python-state"):
        assert total_of(functools.partial(allowing, 3), 4) == 4


@pytest.mark.parametrize("counts_passes", [False, True])
def test_what_changes_only_outside_the_loop_does_not_count(counts_passes):
    numbers, rng = itertools.count(10), np.random.default_rng(0)

    def body(total, loop):
        bump(total, next(numbers) + rng.integers(100))
        count = 0
        for _ in loop:
            bump(total, 1)
            count += counts_passes
        bump(total, rng.integers(100))

    twin = np.random.default_rng(0)
    assert total_of(body, 3) == 13 + twin.integers(100) + twin.integers(100)
    assert rng.random() == twin.random()


def test_variables_that_each_pass_makes_anew_are_harmless():
    def body(total, loop):
        one = parts = index = None
        for index in loop:  # noqa: B007
            one = nl.ones((1, 1), nl.float32)
            parts = {"in_hbm": [stored(one)], "load": lambda tensor: nl.load(tensor)}
            nisa.tensor_tensor(total, total, parts["load"](parts["in_hbm"][0]), nl.add)

    assert total_of(body, lambda: nisa.register_alloc(5)) == 5


def test_a_view_may_be_made_again_but_not_moved():
    def visiting(column, total, loop):
        row = nl.zeros((1, 4), nl.float32)
        first, picked = row[:, :1], None
        for index in loop:
            picked = row[:, (where := nl.ds(index, 1))]
            nisa.tensor_scalar(picked, row[:, where], nl.add, 1.0)
            nisa.tensor_tensor(total, total, first, nl.add)
            first = row[:, column : column + 1]

    assert total_of(functools.partial(visiting, 0), lambda: nisa.register_alloc(3)) == 3
    with refused("python-state", "first"):
        total_of(functools.partial(visiting, 3), lambda: nisa.register_alloc(3))


def test_a_cache_may_fill_in_the_first_pass():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        @functools.cached_property
        def step(self):
            return 2

    def body(total, loop):
        for _ in loop:
            bump(total, settings.step)

    settings = Settings()
    assert total_of(body, lambda: nisa.register_alloc(3)) == 6


def test_engines_may_take_turns_to_fill():
    def body(total, loop):
        engines = [nisa.engine.vector, nisa.engine.gpsimd]
        for _ in loop:
            nisa.memset(one := tile(1, 1), 1.0, engine=engines[0])
            nisa.tensor_tensor(total, total, one, nl.add)
            engines.reverse()

    assert total_of(body, 4) == 4


def test_a_long_table_is_watched_as_a_whole():
    table = [[1] for _ in range(100_000)]  # more rows than are looked at one by one

    def adding(step, total, loop):
        for _ in loop:
            bump(total, table[-1][0])
            table[-1][0] += step

    assert total_of(functools.partial(adding, 0), lambda: nisa.register_alloc(3)) == 3
    with refused("python-state", "table"):
        total_of(functools.partial(adding, 1), 3)


def test_a_returned_number_counts_as_a_use():
    def kernel():
        count = 0
        for _ in nl.dynamic_range(3):
            count += 1
        return count

    with refused("python-state"):
        run(kernel)


@pytest.mark.parametrize("look_up", [lambda i: i in {0, 1}, lambda i: {0: 1}.get(i)])
def test_an_index_is_no_key(look_up):
    with refused("run-time-value"):
        run(lambda: nl.fori_loop(0, 2, look_up))
