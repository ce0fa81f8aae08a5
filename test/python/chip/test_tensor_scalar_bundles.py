"""The validators of the eight opcodes of format S3D3_TS."""

import pytest
from isa_support import ENGINES, broken, encoded, op

from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.chip.tensor_scalar import S3D3_TS
from neuron_mlir.wire.enums import Tag
from neuron_mlir.wire.validation import Validator

ARITH, BITVEC = "tensor_scalar_arith", "tensor_scalar_bitvec"
PTR_ARITH, PTR_BITVEC = "tensor_scalar_ptr_arith", "tensor_scalar_ptr_bitvec"
REDUCE, SCAN = "tensor_scalar_cache_reduce", "tensor_scalar_cache_cumulative"
TRANSPOSE, EXP = "transpose_tensor_scalar_arith", "exponential"

ROW = "step [1] num [32]"
COMMON = {
    "src": f"sbuf<0, 0> {ROW}",
    "dst": f"sbuf<0, 0x100> {ROW}",
    "in_dtype": "fp32",
    "out_dtype": "fp32",
    "num_active_channels": 128,
}
ON_BITS = {"op0": "bitwise_and", "in_dtype": "uint32", "out_dtype": "uint32"}
SHORT = {"in_dtype": "uint16", "out_dtype": "uint16"}
CACHED = {"op1": "add", "accumulator_cmd": "reset_reduce"}
VALID = {
    **dict.fromkeys((ARITH, PTR_ARITH, TRANSPOSE), COMMON | {"op0": "multiply"}),
    **dict.fromkeys((BITVEC, PTR_BITVEC), COMMON | ON_BITS),
    **dict.fromkeys((REDUCE, SCAN), COMMON | CACHED),
    EXP: COMMON,
}

GENERAL = {0x00, 0x04, 0x05, 0x06, 0x08, 0x09, 0x0D, 0x0E, 0x0F, *range(0x12, 0x1A)}
GEN4_GENERAL = GENERAL | {0x20, 0x21, 0x22, 0x23}
BITS = {0x00, 0x01, 0x02, 0x03, 0x0A, 0x0B, 0x0C, 0x10, 0x11}
FOLDS = {0x04, 0x05, 0x06, 0x08, 0x09}
FLOATS = {Tag.fp8_e3, Tag.fp8_e4, Tag.fp8_e5, Tag.fp16, Tag.bf16, Tag.fp32}
NARROW = FLOATS | {Tag.int8, Tag.uint8, Tag.int16, Tag.uint16}
INPUTS = NARROW | {Tag.int32, Tag.uint32}


def accepted(name, offset, generation=4):
    """The values of one byte that leave a valid bundle valid."""
    (bundle,) = encoded(op(name, VALID[name]))
    variants = (bundle[:offset] + bytes([value]) + bundle[offset + 1 :] for value in range(256))
    return {
        v[offset]
        for v in variants
        if not Validator(INSTRUCTION_SET, ENGINES["vector"], generation).violations(v)
    }


def test_the_opcodes_and_the_layout():
    assert {o.name: o.code for o in INSTRUCTION_SET.by_code.values() if o.format is S3D3_TS} == {
        ARITH: 0x43,
        BITVEC: 0x53,
        PTR_ARITH: 0x44,
        PTR_BITVEC: 0x54,
        TRANSPOSE: 0x93,
        REDUCE: 0x9A,
        SCAN: 0xE6,
        EXP: 0x30,
    }
    fields = [field for field in S3D3_TS.fields.values() if field.offset >= 12]
    assert " ".join(f"{field.name}@{field.offset}" for field in fields) == (
        "accumulator_cmd@12 src@16 in_dtype@32 out_dtype@33 num_active_channels@34 imm0_src@35 "
        "op0@36 op1@37 reverse_operands@38 imm1_src@39 imm0@40 imm1@44 dst@48"
    )


@pytest.mark.parametrize(
    ("names", "field", "values"),
    [
        ((REDUCE, SCAN), "accumulator_cmd", {2, 3, 4}),
        ((REDUCE, SCAN), "op0", GEN4_GENERAL),
        ((REDUCE, SCAN), "op1", FOLDS),
        ((REDUCE, SCAN), "in_dtype", NARROW),
        ((REDUCE, SCAN, EXP), "reverse_operands", {0}),
        ((REDUCE, SCAN, EXP, PTR_ARITH, PTR_BITVEC), "imm1_src", {0}),
        ((REDUCE, SCAN, EXP, ARITH, BITVEC, TRANSPOSE), "imm0_src", {0, 1, 2}),
        ((REDUCE, SCAN, EXP, ARITH), "out_dtype", INPUTS | {Tag.fp32r}),
        ((REDUCE, SCAN, EXP, ARITH, BITVEC), "num_active_channels", set(range(1, 129))),
        ((ARITH, PTR_ARITH, TRANSPOSE, BITVEC, PTR_BITVEC), "accumulator_cmd", {0}),
        ((ARITH, PTR_ARITH, TRANSPOSE, BITVEC, PTR_BITVEC), "reverse_operands", {0, 1, 2, 3}),
        ((ARITH, PTR_ARITH, TRANSPOSE), "op0", GEN4_GENERAL),
        ((ARITH, PTR_ARITH, TRANSPOSE), "op1", GEN4_GENERAL),
        ((ARITH, EXP), "in_dtype", INPUTS),
        ((BITVEC, PTR_BITVEC), "op0", BITS),
        ((BITVEC, PTR_BITVEC), "op1", BITS),
        ((TRANSPOSE,), "num_active_channels", {32, 64, 96, 128}),
        ((EXP,), "accumulator_cmd", {0, 2, 3, 4}),
    ],
)
def test_the_values_that_a_field_takes(names, field, values):
    for name in names:
        assert accepted(name, S3D3_TS.fields[field].offset) == values, name


@pytest.mark.parametrize("generation", [2, 3])
def test_four_operators_and_the_exponential_arrive_with_gen4(generation):
    assert accepted(SCAN, 36, generation) == GENERAL
    assert broken(op(EXP, COMMON), generation=generation) == "H1 opcode"


@pytest.mark.parametrize("name", VALID)
def test_rules_of_the_whole_family(name):
    for reserved in (13, 14, 15):
        assert accepted(name, reserved) == {0}
    assert accepted(name, 1) == {16}
    for changes, rules_broken in [
        ({"wait_mode": 99, "update_mode": 99}, "H3 wait_mode, H3 update_mode"),
        ({"src": f"psum<0, 0> {ROW}", "dst": f"psum<0, 0x800> {ROW}"}, ""),
        ({"dst": "sbuf<0, 0x100> step [1, 8] num [8, 4]"}, ""),
        ({"dst": "sbuf<0, 0x100> step [1] num [1]"}, "G3 dst"),
        ({"src": f"sbuf<32, 0> {ROW}", "num_active_channels": 64}, "G1 src"),
        ({"dst": f"sbuf<64, 0> {ROW}", "num_active_channels": 96}, "G1 dst"),
    ]:
        assert broken(op(name, VALID[name], changes)) == rules_broken
    assert broken(op(name, VALID[name]), engine="tensor") == "H1 opcode"


LOAD = {"accumulator_cmd": "load_reduce"}
SUMS_BF16 = {"accumulator_cmd": "reduce", "in_dtype": "bf16", "dst": "sbuf<0, 64> step [1] num [3]"}
ODD = "sbuf<0, 0> step [1] num [3]"


@pytest.mark.parametrize(
    ("name", "changes", "rules_broken"),
    [
        (SCAN, {"accumulator_cmd": "reset"}, "K1 accumulator_cmd"),
        (SCAN, {"op0": "rsqrt"}, "K2 op0"),
        (SCAN, {"op1": "bypass"}, "K3 op1"),
        (SCAN, {"in_dtype": "uint32"}, "K4 in_dtype"),
        (SCAN, {"reverse_operands": "first"}, "K5 reverse_operands"),
        (SCAN, {"imm1": 1.0}, "K6 imm1"),
        (SCAN, {"imm1_src": "pointer", "accumulator_cmd": "reduce"}, "K6 imm1_src"),
        (SCAN, {"imm0_src": "pointer", "imm0": 2}, "K6 imm0"),
        (SCAN, {"imm0_src": "register", "imm0": 64}, "K6 imm0"),
        (SCAN, LOAD | {"imm1": 1.0}, ""),
        (SCAN, LOAD | {"imm1_src": "pointer", "imm1": "psum<0, 4>"}, ""),
        (SCAN, LOAD | {"imm1_src": "pointer", "imm1": "sbuf<32, 4>"}, "G6 imm1"),
        (SCAN, LOAD | {"imm1_src": "register", "imm1": 63}, ""),
        (SCAN, LOAD | {"imm1_src": "register", "imm1": 0x100}, "K6 imm1"),
        (EXP, {"op0": "add", "op1": "add"}, "E1 op0, E1 op1"),
        (EXP, {"accumulator_cmd": "reset"}, "E2 accumulator_cmd"),
        (EXP, {"imm1": 1.0}, "E2 imm1"),
        (EXP, LOAD | {"imm1": 1.0}, ""),
        (EXP, {"imm0_src": "pointer", "imm0": 2}, "TS6 imm0"),
        (EXP, SUMS_BF16 | {"src": ODD}, "E3 src"),
        (EXP, SUMS_BF16 | {"src": ODD, "in_dtype": "fp32"}, ""),
        (EXP, SUMS_BF16 | {"src": ODD, "accumulator_cmd": "idle"}, ""),
        (EXP, SUMS_BF16 | {"src": "sbuf<0, 0> step [2] num [3]"}, ""),
        (ARITH, {"accumulator_cmd": "reduce"}, "TS1 accumulator_cmd"),
        (ARITH, {"op1": "bitwise_or"}, "TS2 op1"),
        (ARITH, {"op0": "bypass", "op1": "add"}, "TS3 op1"),
        (BITVEC, {"op0": "crc32"}, "TS4 op0"),
        (BITVEC, {"in_dtype": "fp32", "out_dtype": "fp32"}, "TS4 in_dtype"),
        (BITVEC, {"out_dtype": "int32"}, "TS4 out_dtype"),
        (BITVEC, SHORT | {"op1": "arithmetic_right_shift"}, "TS5 in_dtype"),
        (BITVEC, SHORT | {"op0": "left_shift", "op1": "right_shift"}, "TS5 in_dtype"),
        (BITVEC, SHORT | {"op0": "right_shift", "op1": "left_shift"}, ""),
        (BITVEC, SHORT | {"imm0": 0xFFFF, "imm1": 0x10000}, "TS6 imm1"),
        (BITVEC, SHORT | {"imm0_src": "pointer", "imm0": 2}, ""),
        (ARITH, SHORT | {"imm0_src": "pointer", "imm0": 2}, "TS6 imm0"),
        (ARITH, {"imm1_src": "pointer", "imm1": 0x8000_0001}, "TS6 imm1"),
        (PTR_ARITH, {"imm0_src": "pointer"}, "TS7 imm0_src"),
        (PTR_ARITH, {"imm1": 2.0}, "TS7 imm1"),
        (PTR_BITVEC, SHORT | {"imm0": 2, "imm1": 1}, "TS7 imm1"),
        (TRANSPOSE, {"num_active_channels": 16}, "TS8 num_active_channels"),
        (TRANSPOSE, {"src": ODD, "dst": ODD}, "TS8 src"),
    ],
)
def test_each_rule_names_its_field(name, changes, rules_broken):
    assert broken(op(name, VALID[name], changes)) == rules_broken


@pytest.mark.parametrize(
    ("engine", "generation", "changes", "rules_broken"),
    [
        ("gpsimd", 3, {"op0": "rsqrt"}, ""),
        ("gpsimd", 3, {"op0": "rsqrt", "imm0": 1.0}, "TS2 imm0"),
        ("gpsimd", 3, {"op0": "add"}, "TS2 op0"),
        ("scalar", 3, {"op0": "multiply", "op1": "add"}, ""),
        ("scalar", 3, {"op0": "add", "op1": "multiply"}, "TS2 op0"),
        ("scalar", 4, {"op0": "add", "op1": "multiply"}, ""),
    ],
)
def test_other_engines_offer_less(engine, generation, changes, rules_broken):
    assert broken(op(ARITH, COMMON, changes), engine=engine, generation=generation) == rules_broken
