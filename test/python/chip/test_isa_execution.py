"""Hand-written bundles on the machine, against the mathematics in NumPy."""

import json

import ml_dtypes
import numpy as np
import pytest
from isa_support import TILE_STEP, at, execute, op, row
from support import BF16, F32, ROOT, assert_same, normal, refused, small_integers

from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.numerics import sparse

P, N = 32, 64
X = small_integers((P, N))
COLUMNS = small_integers((P, 2), seed=1)
BLANK = np.zeros_like(X)
FP32 = {"in_dtype": "fp32", "out_dtype": "fp32", "num_active_channels": P}
X_TO_2 = FP32 | {"src": row(1, N), "dst": row(2, N)}
REDUCE, SCAN = "tensor_scalar_cache_reduce", "tensor_scalar_cache_cumulative"


def move(**registers):
    numbers = [int(name.removeprefix("r")) for name in registers]
    values = [value % 2**32 for value in registers.values()]
    fields = {"num_mov": len(values), "dtype": "uint32", "move_source": "immediate"}
    return op("move", fields, dst_registers=numbers, immediate=values)


def read_accumulator(tile, lanes=P, **fields):
    fields |= {"dst": row(tile, 1), "dst_element_count": 1, "num_active_channels": lanes}
    return op("dve_read_accumulator", fields, dtype="fp32")


# Tensor-scalar

POINTERS = {"imm0": at(3), "imm1": at(3, 4)}
BY_POINTER = POINTERS | {"imm0_src": "pointer", "imm1_src": "pointer"}
BY_REGISTER = {"imm0": 7, "imm1": 0, "imm0_src": "register", "imm1_src": "register"}
SET_POINTERS = move(r7=3 * TILE_STEP, r0=3 * TILE_STEP + 4)


@pytest.mark.parametrize("reverse", range(4))
@pytest.mark.parametrize(
    ("name", "immediates", "values"),
    [
        ("tensor_scalar_arith", {"imm0": 1.5, "imm1": -3.0}, (1.5, -3)),
        ("tensor_scalar_arith", BY_POINTER, np.hsplit(COLUMNS, 2)),
        ("tensor_scalar_arith", BY_REGISTER, np.hsplit(COLUMNS, 2)),
        ("tensor_scalar_ptr_arith", POINTERS, np.hsplit(COLUMNS, 2)),
        ("transpose_tensor_scalar_arith", BY_POINTER, np.hsplit(COLUMNS, 2)),
    ],
)
def test_arithmetic(name, immediates, values, reverse):
    ops = {"op0": "subtract", "op1": "subtract", "reverse_operands": reverse}
    _, got, _ = execute([SET_POINTERS, op(name, X_TO_2, immediates, ops)], X, BLANK, COLUMNS)
    x = np.hstack([X[:, :32].T, X[:, 32:].T]) if "transpose" in name else X
    first = values[0] - x if reverse & 1 else x - values[0]
    assert_same(got, values[1] - first if reverse & 2 else first - values[1])


def test_bit_operations():
    x = np.random.default_rng(0).integers(-(2**31), 2**31, (P, N), np.int32)
    words = X_TO_2 | {"in_dtype": "int32", "out_dtype": "int32"}
    shifts = {"op0": "left_shift", "imm0": 4, "op1": "arithmetic_right_shift", "imm1": 12}
    assert_same(execute([op("tensor_scalar_bitvec", words, shifts)], x, x)[1], x << 4 >> 12)

    x, masks = x.astype(np.uint16), x[:, -2:].astype(np.uint16)
    halves = X_TO_2 | {"in_dtype": "uint16", "out_dtype": "uint16"}
    masking = {"op0": "bitwise_and", "imm0": at(3), "op1": "bitwise_xor", "imm1": at(3, 2)}
    _, got, _ = execute([op("tensor_scalar_ptr_bitvec", halves, masking)], x, x, masks)
    assert_same(got, x & masks[:, :1] ^ masks[:, 1:])


FOLDS = {
    "add": (np.add, 0),
    "subtract": (np.subtract, 0),
    "multiply": (np.multiply, 1),
    "maximum": (np.maximum, -np.inf),
    "minimum": (np.minimum, np.inf),
}


@pytest.mark.parametrize("name", [REDUCE, SCAN])
@pytest.mark.parametrize("fold", FOLDS)
@pytest.mark.parametrize(
    ("start", "seed"),
    [
        ({"accumulator_cmd": "reset_reduce"}, None),
        ({"accumulator_cmd": "load_reduce", "imm1": 3.0}, 3),
        ({"accumulator_cmd": "load_reduce", "imm1_src": "pointer", "imm1": at(3)}, COLUMNS[:, 0]),
        ({"accumulator_cmd": "load_reduce", "imm1_src": "register", "imm1": 0}, COLUMNS[:, 1]),
    ],
)
def test_the_accumulator_carries_from_one_instruction_to_the_next(name, fold, start, seed):
    def half(offset, command):
        src, dst = (f"{at(tile, offset)} step [1] num [3]" for tile in (1, 2))
        return op(name, FP32, command, src=src, dst=dst, op0="add", imm0=0.5, op1=fold)

    ops = [SET_POINTERS, half(0, start), read_accumulator(4), move(r9=0)]
    ops += [half(12, {"accumulator_cmd": "reduce"}), read_accumulator(5, negated=1)]
    x, column = X[:, :6], BLANK[:, :1]
    _, got, _, halfway, end = execute(ops, x, x, COLUMNS, column, column)

    function, identity = FOLDS[fold]
    state, states = identity if seed is None else seed, []
    for element in x.T + 0.5:
        states.append(state := function(element, state))
    assert_same(got, np.stack(states, axis=1) if name == SCAN else x + 0.5)
    assert_same(halfway[:, 0], states[2])
    assert_same(end[:, 0], -states[5])


def test_the_accumulator_sees_values_before_the_output_cast():
    x = np.full((P, N), 1 + 2**-10, F32)
    fields = X_TO_2 | {"out_dtype": "bf16", "op1": "add", "accumulator_cmd": "reset_reduce"}
    _, got, total = execute([op(REDUCE, fields), read_accumulator(3)], x, X.astype(BF16), X[:, :1])
    assert (got == 1).all()
    assert (total == N + N * 2**-10).all()


def test_exponential():
    exp = X_TO_2 | {"imm0_src": "pointer", "imm0": at(3)}
    ops = [op("exponential", exp, accumulator_cmd="load_reduce", imm1=100.0)]
    ops += [op("exponential", exp, accumulator_cmd="reduce"), read_accumulator(4)]
    x = normal((P, N))
    _, got, _, total = execute(ops, x, BLANK, COLUMNS, BLANK[:, :1])
    want = np.exp(x.astype(np.float64) - COLUMNS[:, :1])
    np.testing.assert_allclose(got, want, rtol=1e-6)
    np.testing.assert_allclose(total[:, 0], 100 + 2 * want.sum(axis=1), rtol=1e-6)


def test_exponential_resets_the_accumulator():
    ops = [op("exponential", X_TO_2, accumulator_cmd="load_reduce", imm1=100.0)]
    ops += [op("exponential", X_TO_2, accumulator_cmd="reset_reduce"), read_accumulator(3)]
    assert (execute(ops, BLANK, BLANK, BLANK[:, :1])[2] == N).all()


SEED = op(SCAN, X_TO_2, op1="add", accumulator_cmd="reset_reduce")


@pytest.mark.parametrize(
    "before",
    [
        [],
        [SEED, op("copy", X_TO_2)],
        [SEED, op("exponential", X_TO_2)],
        [op(SCAN, X_TO_2, op1="add", accumulator_cmd="reset_reduce", num_active_channels=8)],
    ],
    ids=["never seeded", "clobbered", "left idle", "too few lanes"],
)
def test_an_undefined_accumulator_is_an_error(before):
    for user in op(SCAN, X_TO_2, op1="add", accumulator_cmd="reduce"), read_accumulator(2):
        with refused("undefined-accumulator", rf"k.mlir:\d+: .*DVE bundle {len(before)}"):
            execute([*before, user], X, BLANK)


VECTORS = (ROOT / "test" / "python" / "data" / "wire_vectors.jsonl").read_text().splitlines()
EXAMPLES = [vector for vector in map(json.loads, VECTORS) if "example" in vector]


@pytest.mark.parametrize("vector", EXAMPLES, ids=lambda vector: vector["name"])
def test_the_examples_of_the_wire_vectors(vector):
    example, i = vector["example"], INSTRUCTION_SET.decode(bytes.fromhex(vector["hex"]))
    lanes, dtypes = i.num_active_channels, {"fp32": F32, "bf16": BF16, "int16": np.int16}
    src, want = (
        np.tile(np.array(example[name], dtypes[i.show(dtype)]), (lanes, 1))
        for name, dtype in (("src", "in_dtype"), ("dst", "out_dtype"))
    )
    before = np.full((lanes, 1), example.get("accumulator_before", np.nan), F32)
    seed = {"src": row(3, 1), "dst": row(3, 1), "num_active_channels": lanes, "op1": "add"}
    ops = [op(SCAN, FP32, seed, accumulator_cmd="reset_reduce"), f"isa.{i}"]
    ops.append(read_accumulator(3, lanes))
    _, got, after = execute(ops, src, np.zeros_like(want), before, arch="trn1")
    assert_same(got, want)
    assert (after == example["accumulator_after"]).all()


# Registers

FROM_REGISTER = op("copy", FP32, src="reg<4> step [1] num [8]", dst=row(2, 8))


def alu(operator, dtype="int32", **fields):
    fields = {"src0_lo": 4, "dst_lo": 4, "src1_datasrc": "immediate"} | fields
    return op("alu_op", fields, op=operator, dtype=dtype, dst_dtype=dtype)


def test_an_address_follows_its_register():
    copy = op("copy", FP32, src="reg<4> step [1] num [8]", dst="reg<5> step [1] num [8]")
    ops = [move(r4=TILE_STEP + 8, r5=2 * TILE_STEP), copy, alu("add", immediate=40)]
    ops += [alu("add", immediate=32, src0_lo=5, dst_lo=5), copy]
    _, got = execute(ops, X, BLANK[:, :16])
    assert_same(got, np.hstack([X[:, 2:10], X[:, 12:20]]))


@pytest.mark.parametrize(
    ("address", "text"),
    [
        (0x3_FFF0, "covers bytes 262128 to 262159"),
        (0x240_0000, "outside SBUF and PSUM"),
        (TILE_STEP + 2, "not aligned"),
        (0x4_0000, "must start on partition"),
        *((word, "register 4 holds") for word in (-4, 0x2000_1000, 0x4000_1000, 0x8000_0004)),
    ],
)
def test_an_address_from_a_register_is_checked(address, text):
    with refused("out-of-bounds", text):
        execute([move(r4=address), FROM_REGISTER], X, BLANK)


@pytest.mark.parametrize(
    "user",
    [
        op("tensor_scalar_arith", X_TO_2, op0="add", imm0_src="register", imm0=4),
        op("copy", FP32, src=f"{at(1)} index reg<4> num 8", dst=row(2, 8)),
    ],
    ids=["immediate", "index"],
)
def test_a_register_cannot_turn_a_pointer_into_another_form(user):
    with refused("out-of-bounds", "register 4 holds 0x80000005"):
        execute([move(r4=0x8000_0005, r5=TILE_STEP), user], X, BLANK)


def test_each_engine_has_its_own_registers():
    with refused("undefined-register", "register 4 is read before it is set"):
        execute([("sync", move(r4=TILE_STEP)), FROM_REGISTER], X, BLANK)


def access(name, dtype, registers, **fields):
    shape = {"num_elem": [len(registers), 1], "step_elem": [1, 1]}
    return op(name, shape, fields, dtype=dtype, data=registers)


@pytest.mark.parametrize(
    ("operator", "dtype", "want"),
    [
        ("subtract", "int32", -11),
        ("multiply", "uint32", -24),
        ("maximum", "int32", 3),
        ("maximum", "uint32", -8),
        ("maximum_unsigned", "uint32", -8),
        ("add_int", "int32", -5),
        ("less", "int32", 1),
        ("right_shift", "int32", 2**29 - 1),
        ("arithmetic_right_shift", "int32", -1),
    ],
)
def test_the_register_alu_on_minus_eight_and_three(operator, dtype, want):
    ops = [move(r4=-8, r5=3), alu(operator, dtype, src1_datasrc="register", src1_lo=5)]
    ops.append(access("tensor_store", "int32", [4], start_addr=TILE_STEP))
    assert execute(ops, np.zeros((1, 1), np.int32))[0] == want


@pytest.mark.parametrize("operator", ["power", "rsqrt", "divide", "maximum_unsigned"])
def test_the_register_alu_refuses_what_has_no_known_meaning(operator):
    with refused("unsupported", f"{operator} on registers of int32"):
        execute([move(r4=-8), alu(operator, immediate=2**32 - 1)], X)


def test_loads_extend_and_stores_truncate():
    ops = [
        access("tensor_load", "int8", [1, 2], start_addr=TILE_STEP + 2, step_elem=[-2, 1]),
        access("pseudo_tensor_load", "uint8", [3], var_id=1),
        op("move", num_mov=1, dtype="int32", src_registers=[3], dst_registers=[4]),
        access("tensor_store", "int16", [1, 2, 4], start_addr=2 * TILE_STEP),
        access("tensor_store", "int8", [7, 1], start_addr=2 * TILE_STEP + 6, src_datasrc=1),
    ]
    _, got = execute(ops, np.array([[-2, 0, 5]], np.int8), np.zeros((1, 4), np.int16))
    assert got.tolist() == [[5, -2, 254, 0x107]]


def test_a_load_through_the_address_table_is_unsupported():
    with refused("unsupported", "a load or store at an address other than"):
        execute([move(r2=0), access("tensor_load", "int32", [1], start_addr="var<1, reg<2>>")], X)


def test_a_transfer_takes_its_offset_from_a_register():
    src = {"src_start_addr": "var<1, reg<2>>", "src_num_elem": [1, 1], "src_elem_size": 16}
    dst = {"dst_start_addr": at(2), "dst_num_elem": [1, 1], "dst_elem_size": 16}
    transfer = "sync", op("dma_direct2d", src, dst, in_dtype="fp32", out_dtype="fp32")
    _, got = execute([("sync", move(r2=4 * N)), transfer], X, BLANK[:1, :4])
    assert_same(got, X[1:2, :4])
    with refused("out-of-bounds", "covers bytes 8188 to 8203"):
        execute([("sync", move(r2=X.nbytes - 4)), transfer], X, BLANK[:1, :4])


# Indirect operands


def index_lists(partitions, group, count, limit):
    """Distinct offsets for each partition, and the tile that holds one list for each group."""
    rng = np.random.default_rng(0)
    lists = np.array([rng.permutation(limit)[:count] for _ in range(partitions // group)])
    tile = np.full((partitions, -(-count // group)), 2**32 - 1, np.uint32)
    for (number, position), offset in np.ndenumerate(lists):
        tile[number * group + position % group, position // group] = offset
    return lists.repeat(group, axis=0), tile


def test_a_20_byte_gather_and_a_16_byte_scatter():
    offsets, index = index_lists(P, 16, 20, N)
    gather = op("copy", FP32, src=f"{at(1)} index {at(3)} num 20", dst=row(2, 20))
    scatter = {"src": row(2, 20), "dst": f"{at(4)} index reg<1> num 20"}
    double = op("tensor_scalar_arith", FP32, scatter, op0="multiply", imm0=2.0)
    ops = [gather, move(r1=3 * TILE_STEP), double]
    _, gathered, _, scattered = execute(ops, X, BLANK[:, :20], index, BLANK + 99)
    assert_same(gathered, np.take_along_axis(X, offsets, axis=1))
    want = BLANK + 99
    np.put_along_axis(want, offsets, 2 * gathered, axis=1)
    assert_same(scattered, want)


def test_a_20_byte_scatter_and_a_16_byte_gather():
    offsets, index = index_lists(P, 16, 20, N)
    indirect = f"{at(2)} index {at(3)} num 20"
    gather = op("tensor_scalar_arith", FP32, src=indirect, dst=row(4, 20), op0="add", imm0=1.0)
    ops = [op("copy", FP32, src=row(1, 20), dst=indirect), gather]
    _, scattered, _, gathered = execute(ops, X, BLANK + 99, index, BLANK[:, :20])
    want = BLANK + 99
    np.put_along_axis(want, offsets, X[:, :20], axis=1)
    assert_same(scattered, want)
    assert_same(gathered, X[:, :20] + 1)


def test_a_repeated_gather_reads_its_indices_again():
    gather = op("copy", FP32, src=f"{at(1)} index {at(3)} num 1", dst=row(2, 1))
    index = {"dst": row(3, 1), "dst_element_count": 1, "num_active_channels": P}
    ops = [gather, op("memset", index, dtype="uint32", set_value=5), gather]
    assert_same(execute(ops, X, BLANK[:, :1], np.zeros((P, 1), np.uint32))[1], X[:, 5:6])


@pytest.mark.parametrize("offset", [-1, (0x4_0000 - TILE_STEP) // 4])
def test_an_index_that_leaves_its_partition(offset):
    index = np.zeros((P, 1), np.int32)
    index[17] = offset
    gather = op("copy", FP32, src=f"{at(1)} index {at(3)} num 2", dst=row(2, 2))
    with refused("out-of-bounds", f"index 1 of partition 16 is {offset}"):
        execute([gather], X, BLANK, index)


# The Tensor engine's modes

K, M = 64, 8
E4M3 = ml_dtypes.float8_e4m3fn
ARRAY = {"num_active_rows": K, "num_active_cols": M, "row_grp": 3, "col_grp": 15}
SCALE_ROWS = np.array([32 * (block // 4) + block % 4 for block in range(K // 8)])


def product(loads, name, fields, columns, *arrays):
    """Run a matmul on `arrays`, which start at tile 2, and fetch its result."""
    psum = f"psum<0, 0> step [1] num [{columns}]"
    matmul = op(name, ARRAY, fields, dst=psum, psum_accumulate_flags=3)
    fetch = op("copy", FP32, src=psum, dst=row(1, columns), num_active_channels=M)
    ops = [*(("tensor", text) for text in (*loads, matmul)), fetch]
    return execute(ops, np.zeros((M, columns), F32), *arrays)[0]


@pytest.mark.parametrize("is_indirect", [False, True])
def test_a_pattern_fills_the_columns_backwards_and_an_index_forwards(is_indirect):
    w, x = small_integers((K, 20), BF16), small_integers((K, 12), BF16)
    offsets, index = index_lists(K, 32, M, 20)
    src = f"{at(2)} index {at(4)} num {M}" if is_indirect else row(2, M)
    load = op("ldweights", ARRAY, src=src, in_dtype="bf16")
    got = product([load], "matmul", {"src": row(3, 12), "in_dtype": "bf16"}, 12, w, x, index)
    held = np.take_along_axis(w, offsets, axis=1) if is_indirect else w[:, :M][:, ::-1]
    assert_same(got, held.astype(F32).T @ x.astype(F32))


def test_a_matmul_gathers_its_moving_operand():
    w, x = small_integers((K, M), BF16), small_integers((K, 48), BF16)
    offsets, index = index_lists(K, 32, 40, 48)
    load = op("ldweights", ARRAY, src=f"{at(2, 2 * M - 2)} step [-1] num [{M}]", in_dtype="bf16")
    moving = {"src": f"{at(3)} index {at(4)} num 40", "in_dtype": "bf16"}
    got = product([load], "matmul", moving, 40, w, x, index)
    assert_same(got, w.astype(F32).T @ np.take_along_axis(x, offsets, axis=1).astype(F32))


def test_a_double_row_matmul():
    w, x = (small_integers((K, 2, size), ml_dtypes.float8_e5m2) for size in (M, 12))
    mode = {"in_dtype": "fp8_e5", "perf_opt": "double_row"}
    load = op("ldweights", ARRAY, mode, src=f"{at(2, M - 1)} step [-1, 0, {M}] num [{M}, 1, 2]")
    moving = mode | {"src": f"{at(3)} step [1, 0, 12] num [12, 1, 2]"}
    got = product([load], "matmul", moving, 12, w.reshape(K, -1), x.reshape(K, -1))
    assert_same(got, np.einsum("kpm,kpn->mn", w.astype(F32), x.astype(F32)))


@pytest.mark.parametrize("ratio", [2, 3, 4])
def test_a_sparse_matmul(ratio):
    ranks = normal((ratio * K // 32, 32, M)).argsort(axis=0).reshape(-1, M)
    dense = np.where(ranks < K // 32, small_integers(ranks.shape), 0).astype(BF16)
    x = small_integers((ratio * K, 12), BF16)
    weights, tags = sparse.compress(dense, ratio)
    backwards = f"{at(2, 2 * M - 2)} step [-1] num [{M}]"
    loads = [op("ldtags", ARRAY, src=row(3, M // 4), in_dtype="int16")]
    loads.append(op("ldweights", ARRAY, src=backwards, in_dtype="bf16"))
    moving = {"src": f"{at(4)} step [1, 0, 0, 12] num [12, 1, 1, {ratio}]", "in_dtype": "bf16"}
    got = product(loads, "matmul_sparse", moving, 12, weights, tags, np.hstack(np.split(x, ratio)))
    assert_same(got, dense.astype(F32).T @ x.astype(F32))


def scaled(elements, scale_tile, offset):
    """The [K, F, 4] values of FP8 containers whose scales start `offset` into each quadrant."""
    exponents = scale_tile[SCALE_ROWS + offset].repeat(8, axis=0).astype(int) - 127
    return elements.astype(F32).reshape(K, -1, 4) * 2.0 ** exponents[..., np.newaxis]


@pytest.mark.parametrize("is_indirect", [False, True])
def test_an_mx_matmul(is_indirect):
    w, x = small_integers((K, 4 * M), E4M3), small_integers((K, 4 * 48), E4M3)
    scales = (small_integers((K, 48), np.int8) // 2 + np.int16(127)).astype(np.uint8)
    offsets, index = index_lists(K, 32, 40, 48)
    backwards = f"{at(2, 4 * M - 4)} scale {at(4, M - 1)} + 0 step -1 num {4 * M}"
    load = op("ldweights_mx", ARRAY, src=backwards, in_dtype="fp8_e4")
    walk = f"index {at(5)}" if is_indirect else "step 1"
    moving = {"src": f"{at(3)} scale {at(4)} + 12 {walk} num 160", "in_dtype": "fp8_e4"}
    got = product([load], "matmul_mx", moving, 40, w, x, scales, index)
    chosen = offsets if is_indirect else np.tile(np.arange(40), (K, 1))
    values = np.take_along_axis(scaled(x, scales, 12), chosen[..., np.newaxis], axis=1)
    want = np.einsum("kml,knl->mn", scaled(w, scales[:, :M], 0), values)
    assert_same(got, want.astype(F32))


@pytest.mark.parametrize("is_indirect", [False, True])
def test_mx_weights_fill_the_columns_in_the_same_order(is_indirect):
    w, x = small_integers((K, 4 * 20), E4M3), small_integers((K, 4 * 12), E4M3)
    scales = (small_integers((K, 20), np.int8) // 2 + np.int16(127)).astype(np.uint8)
    offsets, index = index_lists(K, 32, M, 20)
    walk = f"index {at(5)}" if is_indirect else "step 1"
    src = f"{at(2)} scale {at(4)} + 4 {walk} num {4 * M}"
    load = op("ldweights_mx", ARRAY, src=src, in_dtype="fp8_e4")
    moving = {"src": f"{at(3)} scale {at(4)} + 8 step 1 num 48", "in_dtype": "fp8_e4"}
    got = product([load], "matmul_mx", moving, 12, w, x, scales, index)
    chosen = offsets if is_indirect else np.tile(np.arange(M)[::-1], (K, 1))
    held = np.take_along_axis(scaled(w, scales, 4), chosen[..., np.newaxis], axis=1)
    assert_same(got, np.einsum("kml,knl->mn", held, scaled(x, scales[:, :12], 8)).astype(F32))


@pytest.mark.parametrize("is_indirect", [False, True])
def test_quantized_data_and_its_scales_land_together(is_indirect):
    magnitudes = 2.0 ** small_integers((K // 8, 6)).repeat(8, axis=0).repeat(4, axis=1)
    x = (small_integers((K, 24)) * magnitudes).astype(BF16)
    offsets, index = index_lists(K, 16, 6, 10)
    walk = f"index {at(4)}" if is_indirect else "step 1"
    operands = {"src": row(1, 24), "dst": f"{at(2)} scale {at(3)} + 4 {walk} num 24"}
    quantize = op("quantize_mx", operands, in_dtype=6, out_dtype="fp8_e4", num_active_channels=K)
    blank = np.zeros((K, 40), E4M3), np.zeros((K, 10), np.uint8)
    _, data, scales, _ = execute([quantize], x, *blank, index)
    chosen = offsets if is_indirect else np.tile(np.arange(6), (K, 1))
    values = np.take_along_axis(scaled(data, scales, 4), chosen[..., np.newaxis], axis=1)
    assert_same(values.reshape(K, -1), x.astype(np.float64))
    assert not np.delete(scales, SCALE_ROWS + 4, axis=0).any()
