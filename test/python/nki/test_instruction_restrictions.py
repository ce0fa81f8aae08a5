"""Instructions that run here and that the vendor refuses, each beside its portable spelling."""

import warnings
from functools import partial

import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import pytest
from support import line_of, lowered, run, tile

import neuron_mlir
from neuron_mlir.arch import EngineType

bf16, f32, tf32, i32, u8, u32 = "bfloat16", "float32", "tfloat32", "int32", "uint8", "uint32"
SKIP, PAIR = nisa.oob_mode.skip, ncc.ReplicaGroup(((0, 1),))
DOUBLE_ROW = nisa.matmul_perf_mode.double_row
SCALAR, VECTOR, HWDGE = nisa.engine.scalar, nisa.engine.vector, nisa.dge_mode.hwdge


@pytest.fixture(autouse=True)
def any_python(monkeypatch):
    """These kernels are far from the vendor's subset of Python, which has tests of its own."""
    monkeypatch.setattr("neuron_mlir.tracing.subset.findings", lambda *arguments: ())


def restrictions(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [each.message for each in caught if each.message.code == "not-portable"]


def compiled(body, arch="trn3", cores=1):
    def kernel():
        body()

    return neuron_mlir.compile(neuron_mlir.trace(nki.jit(kernel)[cores], (), arch=arch))


def sb(dtype=f32, *shape):
    return tile(*shape or (32, 16), dtype=dtype)


def ps(dtype=f32, *shape):
    return tile(*shape or (32, 16), dtype=dtype, buffer=nl.psum)


def hbm(dtype=f32, *shape, name="", region=nl.shared_hbm):
    return nl.ndarray(shape or (32, 16), dtype, region, name=name)


def picked(data, index=None):
    return data.indirect(sb(u32, len(data), 1) if index is None else index, 16)


def moved(data):
    return data[:, nl.ds(nisa.register_alloc(0), 16)]


def gathered_transpose(dtype=bf16, rows=16, columns=8, index=u32, partitions=16):
    src = hbm(dtype, 64, columns).ap(
        [[columns, rows], [1, columns]], vector_offset=sb(index, partitions, 1)
    )
    nisa.dma_transpose(sb(dtype, columns, rows), src)


def gathered_columns(count):
    src = hbm().ap([[16, 128 * count], [1, 16]], vector_offset=sb(u32, 128, count))
    nisa.dma_copy(sb(f32, 128, 16 * count), src)


def added_rows(dst):
    nisa.dma_compute(dst, [dst, hbm().vector_select(0, sb(u32, 32, 1))], nl.add)


def index_at(start):
    nisa.tensor_copy(sb(), picked(sb(f32, 128, 16)[:32], sb(u32, 128, 1)[start : start + 32]))


def result_index_at(start):
    index = sb(u32, 128, 1)[start : start + 32]
    nisa.tensor_copy(picked(sb(), index), sb(f32, 128, 16)[:32])


def scales_at(start):
    data, scales = sb("float8_e5m2_x4", 128, 4)[:32], sb(u8, 128, 4)[start : start + 4]
    nisa.quantize_mx(data, sb(bf16), scales)


def gathered(src=nl.shared_hbm, names="ab", rows=64):
    dst = hbm(f32, rows, 16, name=names[1:])
    ncc.all_gather([hbm(name=names[:1], region=src)], [dst[:64]], PAIR, 0)


def counted_loop(trips):
    for _ in nl.dynamic_range(trips[nl.program_id(0)]) if trips[nl.program_id(0)] else ():
        nisa.memset(sb(), 0)


def exchanged(*shape):
    nisa.sendrecv(sb(), sb(f32, *shape), 1 - nl.program_id(0), 1 - nl.program_id(0), 0)


def case(text, body, refused, portable, **launch):
    return pytest.param(text, body, refused, portable, launch, id=text)


CASES = [
    case("operand0", lambda t: nisa.tensor_scalar(sb(), sb(), nl.add, sb(t, 32, 1)), tf32, f32),
    case("bias", lambda t: nisa.activation(sb(), nl.exp, sb(), sb(t, 32, 1)), tf32, bf16),
    case("dst", lambda t: nisa.exponential(sb(t), sb()), u32, i32),
    case("data", lambda t: nisa.exponential(sb(), sb(t)), tf32, u32),
    case("dst", lambda t: nisa.tensor_scalar_cumulative(sb(t), sb(), nl.add, nl.add, 0), tf32, u8),
    case("predicate", lambda t: nisa.tensor_copy_predicated(sb(), sb(), sb(t)), "int8", u32),
    case("predicate", lambda t: nisa.tensor_copy_predicated(sb(), 1.0, sb(t)), "int16", "bool"),
    case("predicate", lambda t: nisa.select_reduce(sb(), sb(t), sb(), 0.0), i32, "int16"),
    case("on_true", lambda t: nisa.select_reduce(sb(), sb(u8), sb(t), 0.0), tf32, f32),
    case("indices", lambda t: nisa.nc_n_gather(sb(), sb(), sb(t)), "uint16", u32),
    case("dst", lambda t: nisa.rand2(sb(t), 0.0, 1.0), "float8_e4m3fn", "float8_e4m3"),
    case("prob", lambda t: nisa.dropout(sb(t), sb(t), sb(tf32, 32, 1)), i32, f32),
    case("no effect", lambda e: nisa.tensor_copy(sb(), sb(), e), nisa.engine.dma, VECTOR),
    case("5 pairs", lambda n: nisa.iota(sb(), [[0, 1]] * n + [[1, 16]]), 4, 3),
    case("None or 0", lambda value: nisa.tensor_scalar(sb(), sb(), nl.reciprocal, value), 1, None),
    case("min below max", lambda high: nisa.rand2(sb(), 1.0, high), 1.0, 2.0),
    case("at most 2", lambda s: nisa.max8(sb(f32, 32, *s), sb()), (2, 4), (8,)),
    case(
        "at most 3",
        lambda s: nisa.nc_find_index8(sb(u32, 32, 8), sb(f32, 32, *s), sb(f32, 32, 8)),
        (2, 2, 4),
        (4, 4),
    ),
    case(
        "takes arithmetic",
        lambda op: nisa.scalar_tensor_tensor(sb(i32), sb(i32), op, 1, op, sb(i32)),
        nl.bitwise_or,
        nl.add,
    ),
    case(
        "does not take",
        lambda op: nisa.tensor_partition_reduce(sb(i32, 1, 16), op, sb(i32)),
        nl.bitwise_xor,
        nl.bitwise_or,
    ),
    case("None or 0", lambda value: nisa.tensor_scalar(sb(), sb(), nl.abs, value), 2.0, 0.0),
    case(
        "only GpSimd",
        lambda op: nisa.tensor_scalar(sb(), sb(), nl.rsqrt, 0.0, op1=op, operand1=op and 1.0),
        nl.add,
        None,
    ),
    case("trn3", lambda op: nisa.tensor_scalar(sb(), sb(), op, 0), nl.relu, nl.abs, arch="trn2"),
    case("a tile", lambda b: nisa.activation(sb(), nl.exp, sb(), b), 0.0, None, arch="trn1"),
    case(
        "size 1",
        lambda axis: nisa.tensor_reduce(sb(f32, 32, 1), nl.add, sb(f32, 32, 4, 1), axis),
        1,
        (1, 2),
    ),
    case("keeps its dtype", lambda t: nisa.nc_transpose(ps(t, 16, 32), sb(bf16)), f32, bf16),
    case(
        "writes float32",
        lambda t: nisa.nc_transpose(ps(t, 16, 32), sb(bf16)),
        bf16,
        f32,
        arch="trn1",
    ),
    case("8 or 16", lambda t: nisa.nc_matmul(ps(f32, 16, 16), sb(t), picked(sb(t))), f32, bf16),
    case("quadrant 1", scales_at, 32, 4),
    case("cannot scatter", lambda m: nisa.activation(picked(m()), nl.exp, sb()), ps, sb),
    case("cannot scatter", lambda e: nisa.tensor_copy(picked(ps()), sb(), e), SCALAR, VECTOR),
    case("address", lambda t: nisa.tensor_scalar(sb(t), picked(sb(t)), nl.add, 1), i32, f32),
    case("where src does", index_at, 32, 0),
    case("where src does", result_index_at, 64, 0),
    case(
        "fails for trn1",
        lambda view: nisa.tensor_scalar(sb(), view(sb()), nl.add, 1.0),
        moved,
        nl.copy,
        arch="trn1",
    ),
    case(
        "fails for trn1",
        lambda order: nisa.nc_matmul(ps(f32, 16, 16), *[moved(sb()), sb()][::order]),
        1,
        -1,
        arch="trn1",
    ),
    case("in HBM", lambda at: nl.load(hbm().select(0, at(i32, 1, 1)).reshape((1, 16))), hbm, sb),
    case(
        "dimension 0",
        lambda d: nl.load(hbm().ap([[16, 8], [1, 4]], None, None, sb(u32, 8, 1), d)),
        1,
        0,
    ),
    case("hwdge", lambda m: nisa.dma_copy(sb(), hbm(), dge_mode=m, engine=SCALAR), None, HWDGE),
    case("consecutive", lambda n: nisa.dma_copy(hbm(), sb(f32, 32 * n, 16)[::n]), 2, 1),
    case("one column", gathered_columns, 2, 1),
    case("other side in SBUF", lambda make: added_rows(make()), hbm, sb),
    case("scalar_offset", lambda v: nisa.dma_compute(sb(), [v(hbm())], nl.add), moved, nl.load),
    case("skip", lambda m: nisa.dma_compute(sb(), [hbm()], nl.add, oob_mode=m), SKIP, None),
    case("skip", lambda m: nisa.dma_transpose(sb(f32, 16, 32), hbm(), oob_mode=m), SKIP, None),
    case("2-byte", gathered_transpose, f32, bf16),
    case("16 rows", lambda rows: gathered_transpose(rows=rows), 8, 16),
    case("uint32 index", lambda t: gathered_transpose(index=t), i32, u32),
    case("16 partitions", lambda n: gathered_transpose(partitions=n), 24, 32),
    case("do not share", lambda m: nisa.core_barrier(m(), (0, 1)), sb, hbm, cores=2),
    case(
        "do not share",
        lambda region: nisa.core_barrier(hbm(region=region), (0, 1)),
        nl.private_hbm,
        nl.shared_hbm,
        cores=2,
    ),
    case("do not share", lambda n: nisa.core_barrier(sb(i32, 1, n), (0, 1)), 2, 1, cores=2),
    case("one shape", lambda shape: exchanged(*shape), (32, 4, 4), (32, 16), cores=2),
    case("no counterpart", counted_loop, (0, 2), (2, 2), cores=2),
    case("2 trips on core 0 and 3", counted_loop, (2, 3), (3, 3), cores=2),
    case("no name", lambda names: gathered(names=names), "a", "ab"),
    case("mixes", gathered, nl.private_hbm, nl.shared_hbm),
    case("larger tensor", lambda rows: gathered(rows=rows), 96, 64),
    case(
        "one free dimension",
        lambda s: ncc.all_reduce([sb(f32, 32, *s)], [sb()], PAIR, nl.add),
        (4, 4),
        (16,),
    ),
]


@pytest.mark.parametrize(("text", "body", "refused", "portable", "launch"), CASES)
def test_a_restriction_warns_once_and_its_remedy_not_at_all(text, body, refused, portable, launch):
    (warning,) = restrictions(lambda: compiled(partial(body, refused), **launch))
    assert text in warning.message and warning.stack[0].file == __file__
    assert "the rule comes from" in str(warning)
    assert not restrictions(lambda: compiled(partial(body, portable), **launch))


def test_a_warning_names_its_line_and_its_first_iteration():
    def kernel():
        for i in range(4):
            dtype = i32 if i else u8
            nisa.tensor_copy_predicated(nl.zeros((4, 4), f32), 1.0, nl.zeros((4, 4), dtype))

    (first,) = restrictions(lambda: run(kernel))
    assert first.stack[0].line == line_of(kernel, "tensor_copy_predicated")
    assert "iteration where i = 1" in str(first)


def test_trn1_has_no_documented_double_row():
    def body():
        nisa.nc_matmul(ps(f32, 8, 8), sb(u8, 32, 8, 2), sb(u8, 32, 8, 2), perf_mode=DOUBLE_ROW)

    (warning,) = restrictions(lambda: compiled(body, "trn1"))
    assert "no perf_mode on trn1" in warning.message


def test_meetings_need_two_cores():
    barrier = partial(compiled, lambda: nisa.core_barrier(hbm(), (0, 1)))
    assert "trn1 has no" in restrictions(partial(barrier, "trn1"))[0].message
    assert not restrictions(partial(barrier, "trn2"))
    (warning,) = restrictions(lambda: compiled(lambda: nisa.sendrecv(sb(), sb(), 0, 0, 0)))
    assert "two cores" in warning.message


@pytest.mark.parametrize(
    ("configured", "cores", "body", "arch", "warns"),
    [
        ("2", 1, partial(counted_loop, (2, 2)), "trn2", True),
        ("2", 1, gathered, "trn3", True),
        ("1", 2, sb, "trn2", True),
        ("2", 1, sb, "trn2", False),
        ("2", 2, gathered, "trn2", False),
        ("1", 1, gathered, "trn2", False),
        ("2", 1, gathered, "trn1", False),
    ],
)
def test_a_launch_suits_the_logical_core(monkeypatch, configured, cores, body, arch, warns):
    monkeypatch.setenv("NEURON_LOGICAL_NC_CONFIG", configured)
    found = restrictions(lambda: compiled(body, arch, cores))
    assert ["NEURON_LOGICAL_NC_CONFIG" in each.message for each in found] == [True] * warns


def test_the_language_emits_portable_instructions(chip):
    def body():
        nl.gather_flattened(sb(), sb(i32))
        nl.sum(sb(f32, 32, 4, 1), 1)
        nl.transpose(sb(bf16))
        nl.where(sb(i32), sb(), sb())
        nl.broadcast_to(sb(f32, 1, 16), (64, 16))
        for function in (nl.square, nl.relu, nl.abs, nl.rsqrt, nl.sin, nl.negative):
            function(sb())
        nl.maximum(sb(i32), sb(i32))

    assert not restrictions(lambda: compiled(body, chip))


def test_the_compiler_keeps_a_scatter_into_psum_off_the_scalar_engine():
    def kernel():
        nisa.memset(sb(f32, 32, 512), 0)
        nisa.tensor_copy(picked(ps()), sb())

    *_, copy = lowered(kernel, to="penguin", arch="trn3")
    assert copy.engine.data is EngineType.DVE
