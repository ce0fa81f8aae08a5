"""The validators of matmul modes, registers and extended DMA, and the message of every rule."""

import re

import pytest
from isa_support import broken, op, violations
from support import ROOT


def pattern(*counts, start="sbuf<0, 0>"):
    return f"{start} step {[1] * len(counts)} num {list(counts)}"


def mx(size):
    return f"sbuf<0, 0> scale sbuf<0, 0x100> + 0 step 1 num {size}"


TILE = {"num_active_rows": 32, "num_active_cols": 8, "row_grp": 1, "col_grp": 15}
RESULT = TILE | {"dst": pattern(8, start="psum<0, 0>")}
LANES = {"num_active_channels": 32, "in_dtype": "bf16"}
ACCESS = {"dtype": "int32", "num_elem": [2, 1], "step_elem": [1, 1], "data": [2, 3]}
PAIRED = {"src": pattern(8, 1, 2), "in_dtype": "fp8_e4", "perf_opt": "double_row"}
VALID = {
    "ldweights_mx": ("tensor", TILE | {"src": mx(32), "in_dtype": "fp8_e4"}),
    "matmul_mx": ("tensor", RESULT | {"src": mx(32), "in_dtype": "fp4_e2"}),
    "matmul": ("tensor", RESULT | PAIRED),
    "ldtags": ("tensor", TILE | {"src": pattern(2), "in_dtype": "int16"}),
    "matmul_sparse": ("tensor", RESULT | {"src": pattern(8, 1, 1, 4), "in_dtype": "bf16"}),
    "move": ("sync", {"num_mov": 2, "dtype": "int32", "dst_registers": [1, 2]}),
    "alu_op": ("sync", {"dtype": "int32", "dst_dtype": "int32"}),
    "tensor_load": ("sync", ACCESS),
    "pseudo_tensor_store": ("sync", ACCESS),
    "quantize_mx": ("vector", LANES | {"src": pattern(32), "dst": mx(32), "out_dtype": "fp8_e5"}),
    "max8": ("vector", LANES | {"src": pattern(8), "dst": pattern(8), "out_dtype": "bf16"}),
}


@pytest.mark.parametrize(
    ("name", "changes", "rules"),
    [
        *((name, {}, "") for name in VALID),
        ("ldweights_mx", {"col_grp": 3}, "P9 col_grp"),
        ("ldweights_mx", {"num_active_rows": 16}, "P9 num_active_rows"),
        ("matmul_mx", {"in_dtype": "fp8_e3"}, "P9 in_dtype"),
        ("matmul_sparse", {"col_grp": 1}, "P9 col_grp"),
        ("matmul", {"in_dtype": "bf16"}, "P10 in_dtype"),
        ("matmul", {"src": pattern(2, 8)}, "P10 src"),
        ("matmul", {"col_grp": 1}, "P10 col_grp"),
        ("matmul", {"transpose_mode": "on"}, "P10 transpose_mode"),
        ("ldtags", {"in_dtype": "uint16"}, "P11 in_dtype"),
        ("ldtags", {"src": pattern(8)}, "P11 src"),
        ("ldtags", {"row_grp": 4, "src": pattern(2, start="sbuf<64, 0>")}, "P11 force_tag_bits"),
        ("matmul_sparse", {"src": pattern(8, 1, 1, 5)}, "P11 src"),
        ("matmul_sparse", {"perf_opt": "double_row"}, "P11 perf_opt"),
        ("move", {"num_mov": 0}, "R1 num_mov"),
        ("move", {"dtype": "int16"}, "R1 dtype"),
        ("move", {"dst_registers": [1, 1]}, "R2 dst_registers"),
        ("move", {"dst_registers": [1, 64]}, "R2 dst_registers"),
        ("move", {"src_registers": [2, 3]}, "R2 dst_registers"),
        ("move", {"src_registers": [128, 64]}, "R2 src_registers"),
        ("alu_op", {"src0_lo": 129, "dst_lo": 128}, "R2 dst_lo"),
        ("tensor_load", {"dtype": "bf16"}, "R3 dtype"),
        ("tensor_load", {"dtype": "uint64"}, "R3 data"),
        ("tensor_load", {"num_elem": [3, 11]}, "R4 num_elem"),
        ("tensor_load", {"num_elem": [2, 0]}, "R4 num_elem"),
        ("tensor_load", {"src_datasrc": "immediate"}, "R4 src_datasrc"),
        ("pseudo_tensor_store", {"src_datasrc": "immediate", "num_elem": [9, 1]}, "R4 num_elem"),
        ("tensor_load", {"start_addr": 2}, "R5 start_addr"),
        ("tensor_load", {"start_addr": 0xFF_FFFC}, "R5 step_elem"),
        ("pseudo_tensor_store", {"var_offset": 2}, "R5 var_offset"),
        ("tensor_load", {"start_addr": 0x01 << 56}, "H3 start_addr"),
        ("tensor_load", {"start_addr": "var<1, 0>"}, "H3 start_addr"),
        ("tensor_load", {"start_addr": 0x80 << 56 | 64 << 8}, "A1 start_addr"),
        ("quantize_mx", {"in_dtype": "fp32"}, "V11 in_dtype"),
        ("quantize_mx", {"out_dtype": "fp8_e3"}, "V11 out_dtype"),
        ("quantize_mx", {"src": pattern(32, start="sbuf<0, 2>")}, "V11 src"),
        ("quantize_mx", {"num_active_channels": 8}, "V6 num_active_channels"),
        ("max8", {"src": pattern(7)}, "V12 src"),
        ("max8", {"src": pattern(16385)}, "V12 src"),
        ("max8", {"dst": pattern(4)}, "V12 dst"),
        ("max8", {"odd_count": 1.0}, "V12 odd_count"),
    ],
)
def test_one_bundle(name, changes, rules):
    engine, fields = VALID[name]
    assert broken(op(name, fields, changes), engine=engine) == rules


def both(**fields):
    return {f"{side}_{name}": value for side in ("src", "dst") for name, value in fields.items()}


DMA = both(start_addr="var<1, 0>", step_elem=[64, 64], num_elem=[16, 16], elem_size=64) | {
    "in_dtype": "bf16",
    "out_dtype": "bf16",
}
EXTENSIONS = {
    "indirect": {"idx_num_active_channels": 128},
    "transpose": {"tile_rows": 16, "tile_cols": 128},
    "gather_transpose": {"idx_num_active_channels": 128, "flags": 0x10},
}
WIDE = {"in_dtype": "fp32", "out_dtype": "fp32"}


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({"src_start_addr": "var<1, reg<63>>"}, ""),
        ({"src_start_addr": 0x2C << 56}, ""),
        ({"src_start_addr": 0x50 << 56, "src_num_elem": [0, 0]}, ""),
        ({"src_start_addr": 0x28 << 56 | 64}, "A1 src_start_addr"),
        ({"dst_start_addr": 0x30 << 56}, "H3 dst_start_addr"),
        ({"dma_configs": 5}, "H3 dma_configs"),
        ({"dge_op": "indirect"}, "D4 dge_op"),
    ],
)
def test_a_transfer_alone(changes, rules):
    assert broken(op("dma_direct2d", DMA, changes), engine="gpsimd") == rules


def test_an_extension_needs_a_transfer_that_asks_for_it():
    extension = op("dma_extension", EXTENSIONS["indirect"])
    assert broken(extension, engine="gpsimd") == "D4 opcode"
    assert broken(op("dma_direct2d", DMA), extension, engine="gpsimd") == "D4 opcode"


@pytest.mark.parametrize(
    ("kind", "transfer", "extension", "rules"),
    [
        *((kind, {}, {}, "") for kind in EXTENSIONS),
        ("indirect", {}, {"flags": 3}, "H3 flags"),
        ("indirect", {}, {"src_idx_start_addr": "sbuf<32, 0>"}, "D5 src_idx_start_addr"),
        ("indirect", {}, {"dst_idx_start_addr": "sbuf<0, 2>"}, "D5 dst_idx_start_addr"),
        ("indirect", {}, {"idx_num_active_channels": 64}, "D5 idx_num_active_channels"),
        ("indirect", {}, {"flags": 0x41}, "D5 flags"),
        ("indirect", both(num_elem=[4096, 1]), {}, ""),
        ("indirect", both(num_elem=[4097, 1]), {}, "D5 src_num_elem"),
        ("indirect", both(num_elem=[4097, 1]), {"flags": 1}, "D5 dst_num_elem"),
        ("transpose", {}, {"tile_rows": 8}, "D6 tile_rows"),
        ("transpose", WIDE, {}, "D6 tile_cols"),
        ("transpose", {"in_dtype": "uint8", "out_dtype": "uint8"}, {}, "D6 in_dtype"),
        ("transpose", {"out_dtype": "fp16"}, {}, "D6 out_dtype"),
        ("transpose", {"dst_start_addr": "sbuf<0, 16>"}, {}, "D6 dst_start_addr"),
        ("transpose", {"dst_step_elem": [64, 48]}, {}, "D6 dst_step_elem"),
        ("transpose", both(num_elem=[16, 1], step_elem=[64, 1]), {}, ""),
        ("gather_transpose", WIDE, {}, "D7 in_dtype"),
        ("gather_transpose", both(elem_size=258), {}, "D7 dst_elem_size"),
        ("gather_transpose", both(num_elem=[8, 8]), {}, "D7 dst_num_elem"),
        ("gather_transpose", {}, {"flags": 0}, "D7 flags"),
        ("gather_transpose", {"dst_start_addr": "sbuf<0, 16>"}, {}, "D7 dst_start_addr"),
    ],
)
def test_a_transfer_with_its_extension(kind, transfer, extension, rules):
    first = op("dma_direct2d", DMA, transfer, dge_op=kind)
    assert broken(first, op("dma_extension", EXTENSIONS[kind], extension), engine="gpsimd") == rules


ROW = pattern(8)
WORDS = {"num_active_channels": 32, "in_dtype": "int32", "out_dtype": "int32"}
UNARY = WORDS | {"src": ROW, "dst": ROW}
BINARY = {"src0": ROW, "src1": ROW, "dst": ROW, "num_active_channels": 32}
BINARY |= dict.fromkeys(("src0_dtype", "src1_dtype", "out_dtype"), "int32")
FILL = {"dst": pattern(1), "dst_element_count": 1, "dtype": "fp32", "num_active_channels": 32}
SHORT = {"in_dtype": "int16", "out_dtype": "int16"}
RANGE = {"comp_op0": "greater", "comp_op1": "less", "reduce_op": "maximum"}
LOAD = {"src": ROW, "dtype": "fp32", "num_active_channels": 32}
RUNS = {"count": 4, "elems_per_index": 2, "src_buffer_size": 2}
TOP = {"index_dst": ROW, "index_dtype": "uint32", "count": 128}
RANDOM = {"dst": pattern(6), "dtype": "uint32", "num_active_channels": 32, "algorithm": "xorwow"}
BASES = VALID | {
    "copy": ("vector", UNARY),
    "stream_shuffle": ("vector", UNARY),
    "exponential": ("vector", UNARY),
    "tensor_scalar_arith": ("vector", UNARY | {"op0": "add"}),
    "tensor_scalar_ptr_arith": ("vector", UNARY),
    "tensor_scalar_bitvec": ("vector", UNARY),
    "transpose_tensor_scalar_arith": ("vector", WORDS | {"src": pattern(32), "dst": pattern(32)}),
    "tensor_scalar_cache_cumulative": (
        "vector",
        UNARY | {"in_dtype": "fp32", "op1": "add", "accumulator_cmd": "reduce"},
    ),
    "tensor_tensor_arith": ("vector", BINARY),
    "tensor_tensor_bitvec": ("vector", BINARY),
    "tensor_tensor_scan": ("vector", BINARY | {"imm0_dtype": "fp32"}),
    "tensor_reduce_arith": ("vector", UNARY | {"dst": pattern(1), "op": "add", "op_dim": "x"}),
    "load_mask_select": ("vector", {"debug_hint": 0}),
    "memset": ("vector", FILL),
    "dve_read_accumulator": ("vector", FILL),
    "activate": ("scalar", UNARY | {"func": "exp", "bias_dtype": "fp32"}),
    "scalar_tensor_tensor_arith": ("vector", BINARY | {"imm0_dtype": "fp32"}),
    "scalar_tensor_tensor_bitvec": ("vector", BINARY | {"imm0_dtype": "int32"}),
    "affine_select": ("gpsimd", UNARY | {"ramp_counts": [8, 1, 1, 1]}),
    "range_select": ("vector", UNARY | RANGE | {"in_dtype": "fp32", "fill": "0xff7fffff"}),
    "select_reduce": (
        "vector",
        BINARY | {"src1_dtype": "fp32", "imm0_dtype": "fp32", "op1": "maximum"},
    ),
    "copy_predicated": ("vector", BINARY),
    "copy_predicated_scalar": ("vector", WORDS | {"pred": ROW, "dst": ROW, "pred_dtype": "uint8"}),
    "match_value_load": ("vector", LOAD),
    "match_replace8": ("vector", UNARY),
    "dve_read_indices": ("vector", FILL | {"dst": ROW, "dst_element_count": 8, "dtype": "uint16"}),
    "nonzero_with_count": ("gpsimd", UNARY | {"dst": pattern(9)}),
    "batch_norm_stats": ("vector", UNARY | {"dst": pattern(6), "out_dtype": "fp32"}),
    "batch_norm_aggregate": ("vector", UNARY | {"src": pattern(6), "dst": pattern(2)}),
    "cross_lane_reduce_arith": ("gpsimd", UNARY | {"reduce_axis": "partitions"}),
    "pool_buffer_load": ("gpsimd", LOAD | {"mask": 7}),
    "gather": ("gpsimd", UNARY | {"in_dtype": "uint32"}),
    "indirect_copy": ("gpsimd", WORDS | RUNS | {"dst": ROW, "index_addr": 1 << 29}),
    "get_sequence_bounds": ("gpsimd", UNARY | {"dst": pattern(8, 1, 2), "num_active_channels": 1}),
    "topk": ("gpsimd", UNARY | TOP | {"in_dtype": "bf16", "out_dtype": "bf16"}),
    "rng": ("vector", FILL | {"dtype": "uint8"}),
    "rand2": ("vector", RANDOM | {"post_process": "uniform"}),
    "rand_get_state": ("gpsimd", RANDOM | {"generator": "xorwow"}),
    "dropout": ("vector", UNARY),
    "set_rng_seed": ("vector", {"seed": 3}),
    "activate2": ("scalar", UNARY | {"func": "exp", "imm_dtype": "fp32"}),
    "dma_direct2d": ("gpsimd", DMA),
}
SCAN = "tensor_scalar_cache_cumulative"
WEIGHTS = "{} scale {} + {} step {} num 32".format
ZERO = "sbuf<0, 0x0>"


def wide(start, rank=4, count=8):
    """A row as it is printed, with its spare dimensions."""
    return pattern(count, *[1] * (rank - 1), start=start)


# For each rule: an op, one field, a value that breaks the rule, and what else that takes.
FAULTS = {
    "A1": ("copy", "src", wide("0x80000040")),
    "A2": ("copy", "src", wide("0x2400000")),
    "A3": ("copy", "src", wide("sbuf<0, 0x2>")),
    "A4": ("matmul", "dst", wide(ZERO, 3)),
    "A5": ("copy", "dst", wide("psum<0, 0x0>"), {"in_dtype": "int8", "out_dtype": "int8"}),
    "A6": ("matmul", "dst", wide("psum<8, 0x0>", 3)),
    "B1": ("batch_norm_stats", "odd_count", "0x7f800000"),
    "B2": ("batch_norm_aggregate", "src", wide(ZERO)),
    "B3": ("cross_lane_reduce_arith", "reduce_op", "bitwise_or"),
    "D1": ("dma_direct2d", "dst_num_elem", "[16, 8]"),
    "D2": ("dma_direct2d", "in_dtype", "fp32r"),
    "D3": ("dma_direct2d", "src_bound_reg", "3"),
    "E1": ("exponential", "op0", "add"),
    "E2": ("exponential", "accumulator_cmd", "reset"),
    "E3": ("exponential", "src", wide(ZERO, 3, 7), SHORT, {"accumulator_cmd": "reduce"}),
    "G1": ("copy", "num_active_channels", "129"),
    "G2": ("copy", "in_dtype", "int64"),
    "G3": ("copy", "dst", wide(ZERO, 4, 7)),
    "G5": ("tensor_tensor_arith", "src1", wide("sbuf<32, 0x0>", 3)),
    "G6": ("tensor_scalar_ptr_arith", "imm0", "0x40000"),
    "H3": ("copy", "in_dtype", "99"),
    "H5": ("alu_op", "dtype", "invalid"),
    "I1": ("copy", "src", f"{ZERO} index {ZERO} num 0"),
    "I2": ("copy", "src", f"{ZERO} index psum<0, 0x0> num 8"),
    "I3": ("copy", "src", f"reg<1> index {ZERO} num 8"),
    "I4": ("copy", "src", f"{ZERO} index sbuf<32, 0x0> num 8"),
    "K1": (SCAN, "accumulator_cmd", "idle"),
    "K2": (SCAN, "op0", "divide"),
    "K3": (SCAN, "op1", "equal"),
    "K4": (SCAN, "in_dtype", "int32"),
    "K5": (SCAN, "reverse_operands", "both"),
    "K6": (SCAN, "imm1", "0x1"),
    "N1": ("rng", "dtype", "fp32"),
    "N2": ("rand2", "post_process", "normal"),
    "N3": ("rand_get_state", "dst", wide(ZERO, 4, 24)),
    "N4": ("dropout", "threshold_dtype", "bf16"),
    "N5": ("set_rng_seed", "seed", "0x40"),
    "P1": ("matmul", "dst", wide(ZERO, 3)),
    "P2": ("matmul", "fp32_mode", "high"),
    "P3": ("matmul", "row_grp", "0x5"),
    "P4": ("ldweights_mx", "num_active_cols", "9"),
    "P5": ("matmul", "psum_accumulate_flags", "5"),
    "P6": ("matmul", "psum_zero_region", "4"),
    "P7": ("matmul", "out_dtype", "fp16"),
    "P9": ("matmul_mx", "in_dtype", "bf16"),
    "P10": ("matmul", "in_dtype", "bf16"),
    "P11": ("ldtags", "force_tag_bits", "4"),
    "Q1": ("match_value_load", "src", wide(ZERO, 2, 4)),
    "Q2": ("match_replace8", "in_dtype", "int8"),
    "Q3": ("dve_read_indices", "dtype", "int32"),
    "Q4": ("nonzero_with_count", "in_dtype", "bf16"),
    "Q5": ("get_sequence_bounds", "dst", wide(ZERO, 3, 16)),
    "Q6": ("topk", "count", "129"),
    "R1": ("move", "num_mov", "9"),
    "R2": ("alu_op", "dst_lo", "64"),
    "R3": ("tensor_load", "dtype", "fp16"),
    "R4": ("tensor_load", "num_elem", "[3, 11]"),
    "R5": ("pseudo_tensor_store", "var_offset", "2"),
    "S1": ("affine_select", "fill_reg", "64"),
    "S2": ("range_select", "comp_op0", "not_equal"),
    "S3": ("select_reduce", "src1_dtype", "int32"),
    "S4": ("copy_predicated", "src0_dtype", "fp32"),
    "S5": ("copy_predicated_scalar", "reversed_pred", "2"),
    "T1": ("copy", "src", wide(ZERO, 4, 0)),
    "T2": ("tensor_tensor_arith", "src1", f"{ZERO} index {ZERO} num 8"),
    "TS1": ("tensor_scalar_arith", "accumulator_cmd", "reduce"),
    "TS2": ("tensor_scalar_arith", "op0", "power"),
    "TS3": ("tensor_scalar_ptr_arith", "op1", "add"),
    "TS4": ("tensor_scalar_bitvec", "op0", "add"),
    "TS5": ("tensor_scalar_bitvec", "in_dtype", "int16", {"op0": "arithmetic_right_shift"}),
    "TS6": ("tensor_scalar_arith", "imm0", "0x40", {"imm0_src": "register"}),
    "TS7": ("tensor_scalar_ptr_arith", "imm1", "0x2"),
    "TS8": ("transpose_tensor_scalar_arith", "num_active_channels", "16"),
    "U1": ("pool_buffer_load", "start_index", "4"),
    "U2": ("gather", "in_dtype", "int32"),
    "U3": ("indirect_copy", "num_active_channels", "24"),
    "V1": ("tensor_tensor_arith", "op", "power"),
    "V2": ("tensor_tensor_bitvec", "src1_dtype", "uint32"),
    "V3": ("tensor_tensor_scan", "imm0_dtype", "bf16"),
    "V4": ("tensor_reduce_arith", "op", "abs"),
    "V5": ("copy", "negated", "1"),
    "V6": ("stream_shuffle", "num_active_channels", "16"),
    "V7": ("load_mask_select", "mask", str([64] * 32)),
    "V8": ("memset", "set_value", "0x100", {"dtype": "uint8"}),
    "V9": ("activate", "accumulator_cmd", "load_reduce"),
    "V10": ("dve_read_accumulator", "dtype", "int32"),
    "V11": ("quantize_mx", "in_dtype", "fp32"),
    "V12": ("max8", "even_count", "0x1"),
    "V13": ("scalar_tensor_tensor_arith", "accumulator_cmd", "load_reduce"),
    "V14": ("scalar_tensor_tensor_bitvec", "imm0_dtype", "fp32"),
    "V15": ("activate2", "op1", "add"),
    "X1": ("ldweights_mx", "src", WEIGHTS("sbuf<0, 0x2>", ZERO, 0, 1)),
    "X2": ("ldweights_mx", "src", WEIGHTS(ZERO, "psum<0, 0x0>", 0, 1)),
    "X3": ("ldweights_mx", "src", WEIGHTS(ZERO, ZERO, 0, 2)),
    "X4": ("ldweights_mx", "src", WEIGHTS(ZERO, ZERO, 1, 1)),
}


def raw(start):
    return op("bundle", bytes=f'"{start:0<128}"')


def extended(kind, **changes):
    return [op("dma_direct2d", DMA, dge_op=kind), op("dma_extension", EXTENSIONS[kind], changes)]


# The rules that take more than a changed field: the ops, where they run, and the field named.
GPSIMD = {"engine": "gpsimd"}
OTHER_FAULTS = {
    "D4": (extended("transpose")[:1], GPSIMD, "dge_op = transpose"),
    "D5": (extended("indirect", idx_num_active_channels=1), GPSIMD, "idx_num_active_channels = 1"),
    "D6": (extended("transpose", tile_rows=8), GPSIMD, "tile_rows = 8"),
    "D7": (extended("gather_transpose", flags=0x20), GPSIMD, "flags = 0x20"),
    "H1": ([op("copy", UNARY)], {"engine": "sync"}, "opcode = copy"),
    "H2": ([raw("a411")], {}, "inst_word_len = 17"),
    "H4": ([raw("a410" + "00" * 18 + "07")], {}, "byte 20 = 0x7"),
    "V16": (
        [op("tensor_tensor_add_bf16", BASES["tensor_tensor_arith"][1], op="maximum")],
        {},
        "op = maximum",
    ),
    "P8": (
        [op("matmul", VALID["matmul"][1], xbus_sel=1)],
        {"engine": "tensor", "generation": 2},
        "xbus_sel = 0x1",
    ),
}


def assert_reported(found, rule, field_and_value):
    wanted = rf"{re.escape(field_and_value)} [a-z].+ \(rule {rule}\)"
    assert any(re.fullmatch(wanted, str(violation)) for violation in found), found


@pytest.mark.parametrize("rule", FAULTS)
def test_a_message_names_field_value_and_rule(rule):
    name, field, value, *context = FAULTS[rule]
    engine, fields = BASES[name]
    assert broken(op(name, fields), engine=engine) == ""
    found = violations(op(name, fields, *context, {field: value}), engine=engine)
    assert_reported(found, rule, f"{field} = {value}")


@pytest.mark.parametrize("rule", OTHER_FAULTS)
def test_so_do_those_on_headers_pairs_and_older_chips(rule):
    ops, where, field_and_value = OTHER_FAULTS[rule]
    assert_reported(violations(*ops, **where), rule, field_and_value)


def test_every_rule_has_a_failing_case():
    files = [
        path for part in ("wire", "chip") for path in (ROOT / "neuron_mlir" / part).rglob("*.py")
    ]
    source = "".join(path.read_text() for path in files)
    others = (ROOT / "test/python/collectives/test_collective_bundles.py").read_text()
    tested = {*FAULTS, *OTHER_FAULTS, *re.findall(r'"(C\d) \w+"', others)}
    assert set(re.findall(r'"([A-Z]{1,2}\d+)"', source)) == tested
