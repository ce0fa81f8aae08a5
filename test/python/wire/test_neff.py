"""Packages in the forms that the vendor's compiler uses, against NumPy."""

import contextlib
import copy
import json
import random
import warnings

import ml_dtypes
import numpy as np
import pytest
from isa_support import op
from neff_support import (
    KEYS,
    PARTITION,
    core,
    end,
    load,
    package,
    side,
    store,
    tensor,
    trigger,
    waiting,
)
from support import assert_same, refused

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.isa.lifting import read_neff
from neuron_mlir.tools import objdump, opt, run
from neuron_mlir.wire.neff.package import unpack

X = np.arange(16, dtype=np.float32).reshape(4, 4)
IN_OUT = {"x": tensor("input", "f4", 4, 4), "out": tensor("output", "f4", 4, 4)}
DONE = ", update_mode = increment, update_idx = 6"
ALL = {"row_grp": 15, "col_grp": 15, "num_active_rows": 4, "num_active_cols": 4}


@pytest.fixture
def saved(tmp_path):
    def save(*cores, **options):
        (path := tmp_path / "model.neff").write_bytes(package(*cores, **options))
        return path

    return save


def row(offset, count=4, memory="sbuf", step=1):
    return f"{memory}<0, {offset}> step [{step}] num [{count}]"


def unary(name, src, dst, dtype="fp32", **fields):
    given = {"in_dtype": dtype, "out_dtype": dtype, "num_active_channels": 4}
    return op(name, given, src=src, dst=dst, **fields)


def around(streams, variables=IN_OUT, dtype="float32", run=16, files=None):
    """x is at byte 0 once semaphore 8 has 16. Byte 256 goes out once semaphore 6 has 1."""
    size = np.dtype(variables["x"]["dtype"]).itemsize
    transfers = [
        [load("x", 4, 4 * size, dtype=variables["x"]["dtype"])],
        [store("out", 4, run, 256, dtype=dtype)],
    ]
    sync = [trigger(0), trigger(1, (6, 1)), end(9)]
    return core(streams | {"sync": sync}, variables, transfers, files)


def result(path, **arrays):
    program = neuron_mlir.load(path)
    first, *others = (program.run(**arrays, check=True, schedule=s) for s in (None, 0, 1, 2))
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert "us" in str(program.estimate())
    return first


def copying():
    return around({"vector": [unary("copy", row(0), row(256)) + waiting((8, 16)) + DONE]})


def test_a_queue_lands_in_order_and_a_transfer_has_several_descriptors(saved):
    halves = [load("x", 2, 16), load("x", 2, 16, to=2 * PARTITION, off=32)]
    transfers = [halves, [load("x", 4, 16, to=64)], [store("out", 4, 16)]]
    program = core(
        {"sync": [trigger(0), trigger(1), trigger(2, (9, 16)), end(10)]}, IN_OUT, transfers
    )
    assert_same(result(saved(program), x=X), X)


@pytest.mark.parametrize(("between", "races"), [(6, True), (7, False)])
def test_an_engine_orders_instructions_that_are_eight_apart(saved, between, races):
    idle = [unary("copy", row(0), row(1024 + 16 * n)) for n in range(between)]
    first = unary("copy", row(0), row(128)) + waiting((8, 16))
    path = saved(around({"vector": [first, *idle, unary("copy", row(128), row(256)) + DONE]}))
    with refused("race") if races else contextlib.nullcontext():
        assert_same(result(path, x=X), X)


def test_a_queued_transpose_goes_tile_by_tile(saved):
    tiles = side("from", "x", [8, 4, 2, 1], [16, 8, 64])
    tiles |= side("to", "SB", [16, 2, 2, 1], [PARTITION, 2 * PARTITION, 16])
    tiles |= {"transpose_op": "WZXY", "transpose_shape": [1, 1, 4, 2], "transpose_element_size": 4}
    streams = {"sync": [trigger(0), trigger(1, (8, 16)), end(9)]}
    assert_same(result(saved(core(streams, IN_OUT, [[tiles], [store("out", 4, 16)]])), x=X), X.T)


def test_a_transfer_adds_up_its_sources(saved):
    sources = [side("from", "x", [64], [])] * 3
    total = {"op": "add", "from_arr": sources} | side("to", "out", [64], [])
    assert_same(result(saved(core({"sync": [trigger(0), end(8)]}, IN_OUT, [[total]])), x=X), 3 * X)


def test_a_source_that_overlaps_the_sum_is_read_first(saved):
    sources = [side("from", "x", [16], []), side("from", "out", [16], [], off=4)]
    whole = {"op": "copy"} | side("from", "x", [64], []) | side("to", "out", [64], [])
    total = {"op": "add", "from_arr": sources} | side("to", "out", [16], [])
    path = saved(core({"sync": [trigger(0), end(8)]}, IN_OUT, [[whole, total]]))
    assert_same(result(path, x=X)[0], X[0] + X.ravel()[1:5])


def test_fp8_has_the_form_that_a_transfer_names(saved):
    narrow = "float8_e4m3fn"
    down = {"op": "cast"} | side("from", "x", [64], []) | side("to", "t", [16], [], narrow)
    up = {"op": "cast"} | side("from", "t", [16], [], narrow) | side("to", "out", [64], [])
    variables = IN_OUT | {"t": {"type": "virtual", "size": 16}}
    path = saved(core({"sync": [trigger(0), end(8)]}, variables, [[down, up]]))
    assert_same(result(path, x=0 * X + 448), 0 * X + 448)


def test_an_output_of_the_second_core_alone_survives_ir(saved):
    whole = {"op": "copy"} | side("from", "x", [64], []) | side("to", "out", [64], [])
    second = core({"sync": [trigger(0), end(8)]}, IN_OUT, [[whole]])
    assert_same(neuron_mlir.compile(read_neff(saved(core({}, {}), second))).run(x=X), X)


def test_a_plain_copy_takes_a_constant_bias_on_trn1(saved):
    shifted = unary("activate", row(0), row(256), func=128, scale=1.0, bias=0.5, bias_dtype="fp32")
    stream = [
        "isa.activation_table_load",
        shifted + ", bias_src_n = inline" + waiting((8, 16)) + DONE,
    ]
    assert_same(result(saved(around({"scalar": stream}), target="sunda"), x=X), X + 0.5)


def test_the_sum_of_bfloat16_has_an_opcode_of_its_own(saved):
    variables = {"x": tensor("input", ml_dtypes.bfloat16, 4, 4), "out": tensor("output", "f4", 4)}
    total = unary(
        "tensor_reduce_add_bf16", row(0), row(256, 1), in_dtype="bf16", op="add", op_dim="x"
    )
    path = saved(
        around({"vector": [total + waiting((8, 16)) + DONE]}, variables, run=4), target="sunda"
    )
    assert_same(result(path, x=X.astype(ml_dtypes.bfloat16)), X.sum(axis=1))


def test_a_float32_matmul_on_trn1(saved):
    stream = []
    for part, flags in (("low", 1), ("high", 2)):
        weights = op(
            "ldweights", ALL, src=row(12, step=-1), in_dtype="fp32", fp32_mode=part, xbus_sel=2
        )
        stream.append(weights + waiting((8, 16)))
        modes = {"fp32_mode": "low_high", "xbus_sel": 16, "psum_accumulate_flags": flags}
        stream.append(op("matmul", ALL, modes, src=row(0), dst=row(0, 4, "psum"), in_dtype="fp32"))
    stream[-1] += ", update_mode = increment, update_idx = 5"
    drain = unary("copy", row(0, 4, "psum"), row(256)) + waiting((5, 1)) + DONE
    path = saved(around({"tensor": stream, "vector": [drain]}), target="sunda")
    assert_same(result(path, x=X), X.T @ X)


def test_a_transpose_of_halves_fills_packed_cells(saved):
    variables = {
        name: tensor(kind, "f2", 4, 4) for name, kind in (("x", "input"), ("out", "output"))
    }
    mode = {"in_dtype": "fp16", "transpose_mode": "on"}
    stream = [
        op("ldweights", ALL, mode, src=row(6, step=-1)) + waiting((8, 16)),
        op("matmul", ALL, mode, src=row(64), dst=row(0, 4, "psum"), psum_accumulate_flags=3)
        + ", update_mode = increment, update_idx = 5",
    ]
    drain = unary("copy", row(0, 4, "psum"), row(256), "fp16") + waiting((5, 1)) + DONE
    variables["eye"] = {"type": "file", "file_name": "eye.bin", "size": 32}
    files = {"eye.bin": np.eye(4, dtype="f2").tobytes()}
    program = around({"tensor": stream, "vector": [drain]}, variables, "float16", 8, files)
    program["sp0.json"]["dma"][0]["desc"].append(load("eye", 4, 8, to=64, dtype="float16"))
    assert_same(result(saved(program), x=X.astype("f2")), X.T.astype("f2"))


def direct(src, dst, semaphore, **more):
    fields = {"in_dtype": "fp32", "out_dtype": "fp32", "semaphore": semaphore, "sem_increment": 16}
    for name, address in (("src", src), ("dst", dst)):
        fields |= {f"{name}_start_addr": address, f"{name}_elem_size": 16}
        fields |= {f"{name}_step_elem": [1, 1], f"{name}_num_elem": [1, 1]}
    return op("dma_direct2d", fields, more)


def picking_a_row():
    variables = {
        "out": tensor("output", "f4", 4),
        "table": {"type": "dge-table", "list": [4, 3, 1]},
        "n": tensor("input", "i4", 1),
        "x": IN_OUT["x"],
    }
    one = {"dtype": "int32", "num_elem": [1, 1], "step_elem": [1, 1], "data": [61]}
    scaled = {"op": "multiply", "dtype": "int32", "src1_datasrc": "immediate", "immediate": 16}
    stream = [
        op("pseudo_tensor_load", one, var_id=3),
        op("alu_op", scaled, src0_lo=61, dst_lo=61),
        direct("table<0, reg<61>>", "sbuf<0, 0>", 24, src_bound_reg=0xBD),
        op("dma_extension", src_bound=64),
        direct("sbuf<0, 0>", "table<2, 0>", 25) + waiting((24, 16)),
        end(25),
    ]
    return core({"gpsimd": stream}, variables)


def test_a_dynamic_offset_goes_by_the_table_and_its_bound_is_in_the_extension(saved):
    path = saved(picking_a_row())
    assert_same(result(path, x=X, n=np.array([2], np.int32)), X[2])
    with refused("out-of-bounds", "its bound is 64"):
        neuron_mlir.load(path).run(x=X, n=np.array([4], np.int32))


def test_any_engine_triggers_the_queue_that_its_own_file_lists(saved):
    streams = {"vector": [trigger(0, queue="in")], "scalar": [trigger(0, (8, 16), "out_0"), end(9)]}
    program = core(streams, IN_OUT)
    first = {"id": 0, "#comment": "a name"}
    loading = {"queue": "in", "semaphore": 8, "desc": [load("x", 4, 16)]}
    storing = {"instance_name": "out_0", "semaphore": 9, "desc": [store("out", 4, 16)]}
    program["dve0.json"]["dma"], program["act0.json"]["dma"] = [first | loading], [first | storing]
    assert_same(result(saved(program), x=X), X)


def test_a_loop_tests_at_its_end_and_clears_by_a_mask(saved):
    """Each of the n iterations adds the row to itself, twice over."""
    variables = {"x": tensor("input", "f4", 4), "n": tensor("input", "i4", 1)}
    variables["out"] = tensor("output", "f4", 4)
    one = {"dtype": "int32", "num_elem": [1, 1], "step_elem": [1, 1], "data": [61]}
    step = {"op": "subtract", "dtype": "int32", "src1_datasrc": "immediate", "immediate": 1}
    test = {"cmp_dtype": "int32", "cmp_reg0": 61, "br_target_mode": "relative_immediate"}
    barrier = "isa.sync_barrier debug_hint = 0"
    mask = [1 << 6 | 1 << 8, *[0] * 7]
    clear = op("event_semaphore_range_clear", mode="semaphore_bitmask", bitmask=mask)
    fence = [barrier, clear, barrier]

    def looping(before, body, after):
        return [
            *before,
            op("pseudo_tensor_load", one, var_id=2),
            *fence,
            op("compare_branch", test, cmp_op="le", br_immediate=12),
            "isa.branch_label label_id = 3",
            "isa.prefetch_hint branch_pc = 9",
            *body,
            op("alu_op", step, src0_lo=61, dst_lo=61),
            *fence,
            op("compare_branch", test, cmp_op="gt", br_immediate=3),
            "isa.branch_label label_id = 12",
            *after,
        ]

    dtypes = dict.fromkeys(("src0_dtype", "src1_dtype", "out_dtype"), "fp32")
    operands = dict.fromkeys(("src0", "src1", "dst"), row(0))
    double = op("tensor_tensor_arith", dtypes, operands, op="add", num_active_channels=1)
    streams = {engine: looping([], [], []) for engine in KEYS}
    streams["vector"] = looping([], [double + DONE, double + waiting((6, 1))], [])
    streams["sync"] = looping([trigger(0), end(8)], [], [trigger(1), end(9)])
    transfers = [[load("x", 1, 16)], [store("out", 1, 16)]]
    program = neuron_mlir.load(saved(core(streams, variables, transfers)))
    for count, seed in ((0, None), (3, None), (3, 1), (3, 2)):
        arrays = {"x": X[1], "n": np.array([count], np.int32)}
        assert_same(program.run(**arrays, check=True, schedule=seed), X[1] * 4**count)
    assert program.estimate(trips=9).seconds > program.estimate(trips=2).seconds


@pytest.mark.parametrize(("mask", "races"), [(1 << 6, True), (0, False)])
def test_a_post_must_follow_the_clearing_of_its_semaphore(saved, mask, races):
    clear = op("event_semaphore_range_clear", mode="semaphore_bitmask", bitmask=[mask, *[0] * 7])
    copy = unary("copy", row(0), row(256)) + waiting((8, 16)) + DONE
    program = neuron_mlir.load(saved(around({"tensor": [clear], "vector": [copy]})))
    with refused("race", "semaphore 6") if races else contextlib.nullcontext():
        assert_same(program.run(X, check=True), X)


@pytest.mark.parametrize("drains", [True, False])
def test_a_drain_finishes_the_instructions_of_its_engine(saved, drains):
    last = f"isa.{'drain' if drains else 'nop'} debug_hint = 0" + DONE
    path = saved(around({"vector": [unary("copy", row(0), row(256)) + waiting((8, 16)), last]}))
    with contextlib.nullcontext() if drains else refused("race"):
        assert_same(result(path, x=X), X)


@pytest.mark.parametrize("way", ["remote", "SB{1}"])
def test_data_crosses_between_cores_at_a_barrier(saved, way):
    meet = "isa.core_barrier semaphore = 25, update_mode = increment, update_idx = 24"
    whole = {"op": "copy"} | side("from", "x", [64], []) | side("to", "t", [64], [])
    back = {"op": "copy"} | side("from", "t{0}", [64], []) | side("to", "out", [64], [])
    if way != "remote":
        whole, back = load("x", 4, 16) | {"to": way}, store("out", 4, 16)
    writer = {"sync": [trigger(0)], "gpsimd": [meet + waiting((8, 16))]}
    reader = {"gpsimd": [meet], "sync": [trigger(0, (24, 1)), end(8)]}
    first = core(writer, IN_OUT | {"t": {"type": "virtual", "size": 64}}, [[whole]])
    second = core(reader, IN_OUT | {"t{0}": {"type": "remote", "size": 64}}, [[back]])
    assert_same(result(saved(first, second), x=X), X)


def test_a_collective_goes_by_the_table(saved):
    variables = IN_OUT | {"table": {"type": "dge-table", "list": [2, 1]}}
    walk = {"step": [1, 1], "num": [16, 1]}
    src = {f"src0_{key}": value for key, value in (walk | {"addr": "table<1, 0>"}).items()}
    dst = {f"dst_{key}": value for key, value in (walk | {"addr": "table<0, 0>"}).items()}
    stream = [
        op("trigger_collective2", src, op="add", dtype="fp32", ctype="all_reduce") + DONE,
        op("collective_extension", dst),
        "isa.nop debug_hint = 0" + waiting((6, 1)),
    ]
    path = saved(core({"gpsimd": stream}, variables, replica_groups=[[[0, 1], [2, 3]]]))
    inputs = [{"x": X + rank} for rank in range(4)]
    got = neuron_mlir.simulate_ranks(neuron_mlir.load(path), inputs, check=True)
    np.testing.assert_array_equal(got, [2 * X + total for total in (1, 1, 5, 5)])


def test_an_indirect_transfer_gathers_rows(saved):
    variables = IN_OUT | {"n": tensor("input", "u4", 4, 1)}
    variables["table"] = {"type": "dge-table", "list": [3, 1]}
    rows = {"src_step_elem": [16, 1], "dst_step_elem": [PARTITION, 1]}
    rows |= {"src_num_elem": [4, 1], "dst_num_elem": [4, 1], "dge_op": "indirect"}
    index = {"src_idx_start_addr": "sbuf<0, 64>", "idx_num_active_channels": 128}
    stream = [
        direct("table<1, 0>", "sbuf<0, 0>", 24, **rows) + waiting((8, 16)),
        op("dma_extension", index, flags=4, src_bound=64),
    ]
    transfers = [[load("n", 4, 4, to=64, dtype="uint32")], [store("out", 4, 16)]]
    streams = {"gpsimd": stream, "sync": [trigger(0), trigger(1, (24, 16)), end(9)]}
    picks = np.array([[3], [0], [0], [2]], np.uint32)
    assert_same(result(saved(core(streams, variables, transfers)), x=X, n=picks), X[picks[:, 0]])


def two_cores():
    variables = IN_OUT | {"again": IN_OUT["out"]}
    for n in range(2):
        stores = [store(name, 2, 16, off=32 * n) for name in ("out", "again")]
        streams = {"sync": [trigger(0), trigger(1, (8, 16)), end(9)]}
        yield core(streams, variables, [[load("x", 2, 16, off=32 * n)], stores])


def test_two_cores_fill_the_same_outputs(saved):
    np.testing.assert_array_equal(result(saved(*two_cores()), x=X), (X, X))


@pytest.mark.parametrize("cores", [[copying()], [picking_a_row()], list(two_cores())])
def test_through_printed_ir_and_back_into_the_package(saved, cores, tmp_path):
    path, ir, new = saved(*cores), tmp_path / "model.mlir", tmp_path / "new.neff"
    assert not opt.main([str(path), "-o", str(ir)])
    program = neuron_mlir.compile(read_module(make_context(), ir.read_bytes(), ir.name))
    program.save(new, like=path)
    assert unpack(new.read_bytes()).members == unpack(path.read_bytes()).members


def test_an_edit_is_saved_and_no_other_change_is_lost(saved, tmp_path):
    module, new = read_neff(path := saved(copying())), tmp_path / "new.neff"
    text = str(module).replace("src = sbuf<0, 0x0> step [1,", "src = sbuf<0, 0xc> step [-1,")
    neuron_mlir.compile(read_module(make_context(), text.encode(), "k")).save(new, like=path)
    assert_same(result(new, x=X), X[:, ::-1])
    text = text.replace("semaphores = [8, 9]", "semaphores = [9, 8]")
    with refused("unsupported", "queues"):
        neuron_mlir.compile(read_module(make_context(), text.encode(), "k")).save(new, like=path)
    with refused("usage", "like="):
        neuron_mlir.load(path).save(new)


def test_the_commands_and_the_source_lines(saved, tmp_path, capsys):
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    pairs = (("kernel_file", "0"), ("kernel_line", "58"))
    record = b"\x08\x07" + b"".join(
        field(7, field(1, k.encode()) + field(2, v.encode())) for k, v in pairs
    )
    lines = {
        "dve.asm": field(3, field(3, b"\x07")),
        "dve.backend": field(3, record) + field(5, b"k.py"),
    }
    path = saved(copying() | lines | {"sp.asm": b"\xff", "sp.backend": b"\xff"})
    assert not objdump.main([str(path)])
    assert "; k.py:58" in capsys.readouterr().out
    np.savez(given := tmp_path / "in.npz", x=X)
    assert not run.main(
        [str(path), "-i", str(given), "--expect", str(tmp_path / "in.npz"), "--profile"]
    )


def test_chip_rounding_takes_the_tables_of_the_package(saved):
    """One cubic for small inputs and one for large ones, with nothing between them."""
    profile = {"func_id": 7, "fzero_result": 0x3F800000, "exp_offset": 0, "symmetry_point": 0}
    profile |= dict.fromkeys(("symmetry_opt_en", "sym_invert_sign_point"), 0)
    profile |= {f"f{name}_result": 0 for name in ("pinf", "ninf", "nan")}
    for sign in ("pos", "neg"):
        profile |= {
            f"{end}_{sign}_signal_exp_threshold": n for end, n in (("small", 129), ("large", 130))
        }
        profile |= {
            f"{sign}_{end}_signal_pwl_control": n for n, end in enumerate(("small", "large"))
        }
        profile |= {f"large_{sign}_signal_mantissa_threshold": 0, f"pwl_control_base_{sign}": 0}
    segments = np.zeros((4, 8), "<f4")
    segments[:, :5] = [[0, 0, 0, 1, 0], [5, 2, 0, 0, 8], [-1, 0, 0, 0, 0], [-2, 0, 0, 0, 0]]
    controls = np.zeros((3, 8), "<u4")
    controls[2, 0] = 2 | 22 << 11 | 1 << 16  # from 4 to 8, the top bit of the fraction chooses
    files = {
        "b": segments.tobytes(),
        "c": controls.tobytes(),
        "p": {"profile_meta_data": [profile]},
    }
    exp = unary(
        "activate", row(0), row(256), func="exp", scale=1.0, bias_dtype="fp32", bias_src_n="inline"
    )
    stream = ["isa.activation_table_load", exp + waiting((8, 16)) + DONE]
    program = neuron_mlir.load(saved(around({"scalar": stream}, files=files)))
    want = np.select([X == 0, X < 4, X < 6, X < 8], [1, X**3, -1, -2], 5 + 2 * (X - 8))
    np.testing.assert_array_equal(program.run(X, chip_rounding=True), want)
    np.testing.assert_allclose(program.run(X), np.exp(X), rtol=1e-6)


def test_what_is_not_supported_is_refused_by_name(saved):
    with refused("unsupported", "type 'list'"):
        neuron_mlir.load(saved(core({}, {"v": {"type": "list"}})))
    with refused("unsupported", "op is 'fma'"):
        neuron_mlir.load(saved(core({}, IN_OUT, [[load("x", 4, 16) | {"op": "fma"}]])))
    with refused("unsupported", "type 'state-buffer'"):
        neuron_mlir.load(saved(core({}, {"SB2": {"type": "state-buffer"}})))
    own = {"t": {"type": "virtual", "size": 4}, "t{0}": {"type": "remote", "size": 4}}
    with refused("unsupported", "no scratch of the first core"):
        neuron_mlir.load(saved(core({}, {}), core({}, own)))
    (program := copying())["sp0.json"]["dma"][0]["repeat"] = 2
    with refused("unsupported", "a transfer with 'repeat'"):
        neuron_mlir.load(saved(program))
    with refused("invalid-bundle", "dma_swap_queue_set, which is not supported"):
        neuron_mlir.load(saved(copying() | {"pe0.bin": b"\xcf\x10" + bytes(62)})).run(X)


def test_a_package_is_known_under_any_name(saved, tmp_path, capsys):
    path = saved(copying()).rename(tmp_path / "model.bin")
    assert not opt.main([str(path)])
    assert not run.main([str(path), "--profile"])
    assert "isa.copy" in (printed := capsys.readouterr()).out
    assert "model on trn2: about" in printed.out + printed.err


def test_a_cut_or_oversized_file(saved, monkeypatch):
    whole = (path := saved(copying())).read_bytes()
    for length in (0, 10, 1024, 1100):
        path.write_bytes(whole[:length])
        with refused("bad-program", "not a valid NEFF"):
            neuron_mlir.load(path)
    monkeypatch.setenv("NEURON_MLIR_MAX_UNPACKED_BYTES", "100000")
    with refused("limit"):
        neuron_mlir.load(saved(copying() | {"big": bytes(1 << 20)}))


def test_damage_gives_an_error_or_a_result(saved):
    rng, sound, refusals = random.Random(0), copying(), 0
    for _ in range(150):
        files = copy.deepcopy(sound)
        name = rng.choice(["def.json", "sp0.json", "tensor_map.json"])
        holder = files[name] = json.loads(json.dumps(files[name]))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85):
                break
            holder = holder[key]
        holder[key] = rng.choice([None, -1, 0, 3, 2**70, 1.5, "SB", "", [], [1], {}, {"a": 1}])
        try:
            with warnings.catch_warnings(action="ignore"):
                (program := neuron_mlir.load(saved(files))).run(x=X)
                program.estimate()
        except neuron_mlir.Error:
            refusals += 1
    assert 50 < refusals < 150
