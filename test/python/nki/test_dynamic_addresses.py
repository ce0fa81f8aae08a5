"""Registers, dynamic offsets and indirect views, against NumPy's indexing."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, lowered, on_tiles, refused, run, small_integers, stored

X = small_integers((64, 5, 8))


def number(value, dtype=np.int32):
    return np.array([[value]], dtype)


def tile(*shape, dtype=nl.float32, buffer=nl.sbuf):
    return nl.ndarray(shape, dtype, buffer)


def register_of(tensor):
    nisa.register_load(register := nisa.register_alloc(), tensor)
    return register


@pytest.mark.parametrize(
    ("value", "dtype"), [(-7, np.int8), (200, np.uint8), (-300, np.int16), (2**31 - 1, np.int32)]
)
@pytest.mark.parametrize("buffer", [nl.sbuf, nl.shared_hbm])
def test_a_register_extends_what_it_loads(value, dtype, buffer, chip):
    def kernel(x):
        copy = nisa.register_alloc(register_of(nl.load(x) if buffer is nl.sbuf else x))
        nisa.register_store(result := tile(1, 1, dtype=nl.int32, buffer=buffer), copy)
        return stored(result)

    assert_same(run(kernel, number(value, dtype)), number(value))


def test_registers_are_variables():
    def kernel():
        result, a = tile(1, 3, dtype=nl.int16), nisa.register_alloc(-2)
        b = nisa.register_alloc(a)
        nisa.register_move(a, 0x12345)
        nisa.register_move(a, a)
        for index, register in enumerate((a, b, a)):
            nisa.register_store(result[:, index], register)
        return stored(result)

    assert run(kernel).tolist() == [[0x2345, -2, 0x2345]]


@pytest.mark.parametrize("mode", ["unknown", "swdge"])
@pytest.mark.parametrize("source", [nl.load, register_of])
def test_dma_at_a_dynamic_offset(source, mode, chip):
    def kernel(x, i, j):
        row, out = tile(5, 8, dtype=nl.bfloat16), nl.zeros(x.shape, nl.float32, nl.shared_hbm)
        options = {"dge_mode": nisa.dge_mode[mode]}
        nisa.dma_copy(row, x.ap([[8, 5], [1, 8]], scalar_offset=source(i)), **options)
        nisa.dma_copy(out[10:15].select(1, source(j)), row, **options)
        return out

    want = np.zeros_like(X)
    want[10:15, 3] = X[41]
    assert_same(run(kernel, X, number(41), number(3)), want)


def test_a_transfer_that_is_cut_keeps_its_offset(chip):
    x = small_integers((3, 4, 4, 4, 4, 4))

    def kernel(x, i):
        return stored(nl.load(x.select(0, nl.load(i))[:3, :3, :3, :3, :3]))

    assert_same(run(kernel, x, number(2)), x[2, :3, :3, :3, :3, :3])


def test_offsets_add_up():
    def kernel(x, i, j):
        return stored(nl.load(x[20:].select(0, register_of(i)).select(0, register_of(j))))

    assert_same(run(kernel, X, number(3), number(4)), X[23, 4].reshape(8, 1))


def test_an_offset_is_read_when_its_instruction_runs(chip):
    def body(x):
        result, index = tile(64, 5, 8), nl.zeros((1, 1), nl.int32)
        row = x.select(1, index)
        for position in reversed(range(5)):
            nisa.tensor_copy(result[:, position], row)
            nisa.tensor_scalar(index, index, nl.add, 1)
        return result

    assert_same(on_tiles(body, X), X[:, ::-1])


def test_every_engine_gets_its_own_copy_of_a_register(chip):
    def body(x, i):
        at, result, sums = register_of(i), nl.zeros(x.shape, nl.float32), tile(8, 8, buffer=nl.psum)
        row = x.select(1, at)
        nisa.tensor_scalar(result[:, 0], row, nl.multiply, row[:, 1:2])
        nisa.activation(result[:, 1], nl.relu, row, bias=row[:, 2:3], scale=row[:, 3:4])
        nisa.tensor_copy(result.select(1, at), row, engine=nisa.gpsimd_engine)
        nisa.dma_copy(result[:, 2], row)
        nisa.nc_matmul(sums, row, row)
        nisa.tensor_scalar_cumulative(result[:, 4], row, nl.add, nl.add, row[:, 4:5])
        return result, sums

    result, sums = on_tiles(body, X, number(3))
    row = X[:, 3]
    rectified, scanned = (
        np.maximum(row * row[:, 3:4] + row[:, 2:3], 0),
        (row + row[:, 4:5]).cumsum(1),
    )
    assert_same(result, np.stack([row * row[:, 1:2], rectified, row, row, scanned], axis=1))
    assert_same(sums, row.T @ row)


@pytest.mark.parametrize("flags", [(None, None, None), (False, True, False), (False, False, False)])
def test_matmuls_into_a_dynamic_place(flags, chip):
    a = small_integers((16, 8), BF16)

    def body(a, places):
        for _ in range(9):  # every bank is left with stale marks
            nisa.nc_matmul(tile(8, 2, 8, buffer=nl.psum), a, a.expand_dim(1).broadcast(1, 2))
        sums = tile(8, 2, 8, buffer=nl.psum)
        for step, flag in enumerate(flags):
            nisa.nc_matmul(sums.select(1, places[:, step]), a, a, accumulate=flag)
        return sums

    product, times = a.astype(F32).T @ a.astype(F32), 1 + (flags[1] is not False)
    got = on_tiles(body, a, np.array([[1, 1, 0]], np.int32))
    assert_same(got, np.stack([product, times * product], axis=1))


def test_a_register_can_be_loaded_from_a_dynamic_place():
    table = np.array([4, 0, 3, 1, 2], np.int32)

    def kernel(x, table, i):
        return stored(nl.load(x.select(1, register_of(table.select(0, register_of(i))))))

    assert_same(run(kernel, X, table, number(2)), X[:, 3])


def test_a_transpose_from_a_dynamic_place():
    def kernel(x, i):
        nisa.dma_transpose(result := tile(8, 64), x.select(1, register_of(i)))
        return stored(result)

    assert_same(run(kernel, X, number(4)), X[:, 4].T)


def test_register_numbers_are_reused_until_they_run_out():
    def kernel(x, live):
        for _ in range(3):
            for register in [nisa.register_alloc(n) for n in range(live)]:
                nisa.register_store(x[0], register)

    run(kernel, number(0), 62)
    with refused("out-of-registers", "sync engine has 62 registers"):
        run(kernel, number(0), 63)


@pytest.mark.parametrize("index", [64, -1, -(2**31), 2**27 + 5])
def test_an_offset_that_leaves_hbm_is_reported(index):
    def kernel(x, i):
        return stored(nl.load(x.select(0, register_of(i))))

    for launch in (run, lambda kernel, *args: nki.simulate(kernel)(*args)):
        with refused("out-of-bounds") as caught:
            launch(kernel, X, number(index))
        assert caught.value.stack[0].line == kernel.__code__.co_firstlineno + 1


def dynamic(x):
    return x.select(1, nisa.register_alloc(0))


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (lambda x: stored(x.select(0, nisa.register_alloc())), "undefined-register", "before"),
        (lambda x: nisa.register_alloc(2**32), "bad-argument", "does not fit"),
        (lambda x: nisa.register_alloc(2**70), "bad-argument", "does not fit"),
        (lambda x: nisa.register_move(x, 1), "bad-argument", "must be a register"),
        (lambda x: register_of(tile(2, 1, dtype=nl.int32)), "shape-mismatch", "one element"),
        (lambda x: range(nisa.register_alloc(1)), "run-time-value", "only when the kernel runs"),
        (lambda x: nisa.register_alloc(1) + 1, "run-time-value", "only when the kernel runs"),
        (lambda x: x == 0, "run-time-value", "only when the kernel runs"),
        (lambda x: x % 2, "run-time-value", "only when the kernel runs"),
        (lambda x: x.select(0, x), "bad-argument", "integer tensor of one element"),
        (lambda x: tile(8, 8).select(0, nisa.register_alloc(0)), "bad-view", "partition axis"),
        (dynamic, "bad-result", "dynamic offset"),
        (
            lambda x: nisa.dma_copy(tile(64, 8), dynamic(x), dge_mode=nisa.dge_mode.none),
            *("bad-argument", "cannot have a dynamic offset"),
        ),
    ],
)
def test_register_refusals(kernel, code, text):
    with refused(code, text):
        run(kernel, X)


# Indirect views


def permutations(partitions, group, width, count, dtype=np.uint32):
    """An index tile with a list for each group, and the [partitions, count] offsets it means."""
    rng = np.random.default_rng(partitions)
    lists = np.stack([rng.permutation(width)[:count] for _ in range(partitions // group)])
    index = np.zeros((partitions, -(-count // group)), dtype)
    for partition, column in np.ndindex(index.shape):
        if (position := column * group + partition % group) < count:
            index[partition, column] = lists[partition // group, position]
    return index, lists.repeat(group, axis=0)


ROWS = small_integers((64, 50))


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.uint16])
def test_gather_and_scatter(dtype):
    index, offsets = permutations(64, 16, 40, 21, dtype)

    def body(x, index):
        gathered, scattered = tile(64, 21), nl.zeros(x.shape, nl.float32)
        nisa.tensor_copy(gathered, x[:, 10:].indirect(index, 21))
        nisa.tensor_scalar(scattered.indirect(index, 21), gathered, nl.add, 10)
        return gathered, scattered

    gathered, scattered = on_tiles(body, ROWS, index, arch="trn3")
    want = np.zeros_like(ROWS)
    np.put_along_axis(want, offsets, gathered + 10, axis=1)
    assert_same(gathered, np.take_along_axis(ROWS[:, 10:], offsets, axis=1))
    assert_same(scattered, want)


def test_each_kind_of_instruction_gathers():
    index, offsets = permutations(64, 16, 50, 32)

    def body(x, index):
        picked, results = x.indirect(index, 32), [tile(64, 32) for _ in range(3)]
        nisa.tensor_tensor(results[0], picked, x[:, :32], nl.multiply)
        nisa.activation(results[1], nl.relu, picked)
        nisa.tensor_scalar_cumulative(results[2], picked, nl.add, nl.add, 0)
        return *results, nl.max(picked, axis=1, keepdims=True)

    picked = np.take_along_axis(ROWS, offsets, axis=1)
    want = picked * ROWS[:, :32], np.maximum(picked, 0), picked.cumsum(1), picked.max(1)[:, None]
    for got, expected in zip(on_tiles(body, ROWS, index, arch="trn3"), want, strict=True):
        assert_same(got, expected)


def test_the_slot_decides_the_indirect_form():
    def kernel():
        x, index = tile(16, 8), tile(16, 1, dtype=nl.uint32)
        nisa.tensor_copy(x, x.indirect(index, 8))
        nisa.tensor_scalar(x, x.indirect(index, 8), nl.add, 1)

    ops = [op for op in lowered(kernel, to="isa", arch="trn3") if "src" in op.properties]
    arms = [op.OPCODE.slots["src"].template(4).arm(op.field_values()["src"]) for op in ops]
    assert arms == ["INDIRECT20B", "INDIRECT16B"]


def test_a_matmul_gathers_both_operands_and_scatters_its_result():
    x = ROWS.astype(BF16)
    (left, rows), (right, columns) = (permutations(64, 32, 50, n) for n in (32, 20))
    target, places = permutations(32, 32, 20, 20)

    def body(x, left, right, target):
        sums = tile(32, 20, buffer=nl.psum)
        for _ in range(2):
            nisa.nc_matmul(sums.indirect(target, 20), x.indirect(left, 32), x.indirect(right, 20))
        return sums

    want = np.zeros((32, 20), F32)
    product = np.take_along_axis(ROWS, rows, 1).T @ np.take_along_axis(ROWS, columns, 1)
    np.put_along_axis(want, places, 2 * product, axis=1)
    assert_same(on_tiles(body, x, left, right, target, arch="trn3"), want)


def test_mx_operands_gather_with_their_scales():
    x = small_integers((32, 200)) * 2.0 ** (np.arange(200) // 4 % 7)
    index, offsets = permutations(32, 32, 50, 10)

    def body(x, index):
        data, scales = tile(32, 50, dtype=nl.float8_e4m3fn_x4), tile(32, 50, dtype=nl.uint8)
        nisa.quantize_mx(data, x, scales)
        picked = [part.indirect(index, 10) for part in (data, scales)]
        sums = tile(10, 50, buffer=nl.psum)
        nisa.nc_matmul_mx(sums, picked[0], data, picked[1], scales)
        return sums

    values = x.astype(F32).reshape(32, 50, 4)
    want = np.einsum("kml,knl->mn", values[:, offsets[0]], values)
    assert_same(on_tiles(body, x.astype(BF16), index, arch="trn3"), want)


def indirect(partitions=32, index=(32, 1), dtype="uint32", count=8):
    return tile(partitions, 8).indirect(nl.zeros(index, dtype), count)


def gather(*args, **kwargs):
    nl.copy(indirect(*args, **kwargs))


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (lambda: gather(24, (24, 1)), "shape-mismatch", "the same multiple of 16"),
        (lambda: gather(32, (16, 1)), "shape-mismatch", "the same multiple of 16"),
        (lambda: gather(count=17), "shape-mismatch", "list 16; pass num_elem"),
        (lambda: gather(dtype="float32"), "bad-dtype", "an index holds integers"),
        (lambda: nl.copy(indirect()[:, :2]), "bad-view", "apply the index last"),
        (lambda: nisa.memset(indirect(), 0), "bad-view", "none of its operands can"),
        (lambda: nisa.dma_copy(tile(32, 8), indirect()), "bad-view", "none of its operands can"),
        (
            lambda: nisa.tensor_tensor(tile(32, 8), tile(32, 8), indirect(), nl.add),
            *("bad-view", "only dst or data1 can"),
        ),
    ],
)
def test_indirect_refusals(kernel, code, text):
    with refused(code, text):
        run(kernel, arch="trn3")


def test_indirect_views_need_trn3():
    with refused("unsupported-on-target", r"\.indirect\(\) operand needs trn3"):
        run(gather, arch="trn2")


def test_a_dynamic_result_in_some_partitions_leaves_no_stale_marks_in_the_others(chip):
    a = small_integers((16, 32), BF16)

    def body(a):
        for _ in range(9):
            sums, zero = tile(64, 1, 32, buffer=nl.psum), nisa.register_alloc(0)
            for start in (0, 32):
                nisa.nc_matmul(sums[nl.ds(start, 32), zero], a, a)
        return sums[:, 0]

    assert_same(on_tiles(body, a), np.tile(a.astype(F32).T @ a.astype(F32), (2, 1)))


def test_slices_and_indices_may_be_dynamic():
    def kernel(x, i, j):
        return stored(nl.load(x[nl.ds(register_of(i), 7), ..., nl.load(j)]))

    assert_same(run(kernel, X, number(50), number(6)), X[50:57, :, 6])
