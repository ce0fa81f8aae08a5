"""Python state that changes in a dynamic loop gives the right result, or an error."""

import collections
import dataclasses
import itertools
import random

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import line_of, refused, run, stored, tile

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


SPELLINGS = [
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


def test_names_addresses_and_logs_may_change(capsys):
    def body(total, loop):
        made = 0
        for _ in loop:
            one = nl.ndarray((1, 1), nl.float32, name=f"one{made}", address=(0, 8 * made))
            SEEN.append(made := made + 1)
            print("traced")
            nisa.memset(one, 1.0)
            nisa.tensor_tensor(total, total, nl.load(stored(one)), nl.add)

    SEEN.clear()
    assert total_of(body, lambda: nisa.register_alloc(5)) == 5
    assert (SEEN, capsys.readouterr().out) == ([1], "traced\n")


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
