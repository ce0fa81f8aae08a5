"""Descriptor templates: which slot has which, their guards, and the rules on each arm."""

import pytest
from isa_support import broken, encoded, op, violations
from support import refused

from neuron_mlir.chip.activation import DVE_READ_ACCUMULATOR
from neuron_mlir.chip.matmul import (
    LDTAGS,
    LDWEIGHTS,
    LDWEIGHTS_MX,
    MATMUL,
    MATMUL_MX,
    MATMUL_SPARSE,
    QUANTIZE_MX,
)
from neuron_mlir.chip.movement import COPY
from neuron_mlir.chip.search import MAX8
from neuron_mlir.wire.codec import encode
from neuron_mlir.wire.descriptors import Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.templates import TEMPLATES, template_named

ROW = Tensor(0x4000, (1,), (8,))
GATHER = Indirect(0x4000, 0x5000, 8)
MX = MxTensor(0x4000, 0x6000, 4, 1, 32)
MX_GATHER = MxIndirect(0x4000, 0x6000, 4, 0x5000, 32)


def test_the_templates_and_their_widths():
    assert {name: template.width for name, template in TEMPLATES.items()} == {
        "TENSOR1D": 8,
        "TENSOR2D": 12,
        "TENSOR3D": 16,
        "TENSOR4D": 20,
        "MEM_PATTERN2D": 12,
        "MEM_PATTERN3D": 16,
        "MEM_PATTERN4D": 20,
        "MXMEM_PATTERN1D": 16,
    }


def test_templates_are_found_by_name():
    for name, template in TEMPLATES.items():
        assert template_named(name) is template_named(f"NEURON_ISA_TPB_{name}") is template
    with refused("field-overflow", "TENSOR5D is not a template; those are TENSOR1D, "):
        template_named("TENSOR5D")


@pytest.mark.parametrize(
    ("opcode", "generation", "slots"),
    [
        (LDWEIGHTS, 3, "src TENSOR3D 16"),
        (LDWEIGHTS, 4, "src MEM_PATTERN3D 16"),
        (MATMUL, 2, "src TENSOR3D 16, dst TENSOR3D 48"),
        (MATMUL, 4, "src MEM_PATTERN3D 16, dst MEM_PATTERN3D 48"),
        (LDTAGS, 4, "src TENSOR3D 16"),
        (MATMUL_SPARSE, 4, "src TENSOR4D 12, dst TENSOR3D 48"),
        (LDWEIGHTS_MX, 4, "src MXMEM_PATTERN1D 16"),
        (MATMUL_MX, 4, "src MXMEM_PATTERN1D 16, dst MEM_PATTERN3D 48"),
        (QUANTIZE_MX, 4, "src MEM_PATTERN3D 16, dst MXMEM_PATTERN1D 48"),
        (COPY, 3, "src TENSOR4D 12, dst TENSOR4D 44"),
        (COPY, 4, "src MEM_PATTERN4D 12, dst MEM_PATTERN4D 44"),
        (MAX8, 4, "src MEM_PATTERN4D 12, dst MEM_PATTERN2D 48"),
        (DVE_READ_ACCUMULATOR, 4, "dst TENSOR1D 44"),
    ],
)
def test_op_and_role_fix_the_template(opcode, generation, slots):
    assert slots == ", ".join(
        f"{name} {slot.template(generation).name} {opcode.format.fields[name].offset}"
        for name, slot in opcode.slots.items()
    )


@pytest.mark.parametrize(
    ("template", "descriptor", "arm"),
    [
        ("TENSOR4D", ROW, "TENSOR4D"),
        ("TENSOR4D", ROW.padded(4), "TENSOR4D"),
        ("MEM_PATTERN3D", ROW, "TENSOR3D"),
        ("MEM_PATTERN2D", GATHER, "INDIRECT12B"),
        ("MEM_PATTERN3D", GATHER, "INDIRECT16B"),
        ("MEM_PATTERN4D", GATHER, "INDIRECT20B"),
        ("MXMEM_PATTERN1D", MX, "MXTENSOR1D"),
        ("MXMEM_PATTERN1D", MX_GATHER, "MXINDIRECT16B"),
    ],
)
def test_a_descriptor_routes_itself_to_an_arm(template, descriptor, arm):
    assert TEMPLATES[template].arm(descriptor) == arm


@pytest.mark.parametrize(
    ("template", "descriptor", "text"),
    [
        ("TENSOR3D", GATHER, "TENSOR3D operand is static, but has an indirect field"),
        ("TENSOR4D", GATHER, "TENSOR4D operand is static, but has an indirect field"),
        ("TENSOR1D", ROW.padded(2), "holds 1 free dimensions, not 2"),
        ("MEM_PATTERN4D", ROW.padded(5), "holds 4 free dimensions, not 5"),
        ("MEM_PATTERN3D", MX, "has another form"),
        ("MXMEM_PATTERN1D", ROW, "has another form"),
        ("MXMEM_PATTERN1D", GATHER, "has another form"),
    ],
)
def test_a_template_refuses(template, descriptor, text):
    with refused("field-overflow", text):
        TEMPLATES[template].arm(descriptor)


@pytest.mark.parametrize(
    ("opcode", "descriptor", "text"),
    [
        (DVE_READ_ACCUMULATOR, GATHER, "it has 8 bytes, and .* takes 10"),
        (COPY, ROW.padded(5), "it holds 4 values, not 5"),
        (COPY, MX, "is not a MEM_PATTERN4D"),
        (QUANTIZE_MX, ROW, "is not a MXMEM_PATTERN1D"),
        (COPY, Tensor(1 << 32, (1,), (1,)).padded(4), "4294967296 is outside"),
        (COPY, Indirect(0, 0, 1 << 16), "65536 is outside"),
    ],
)
def test_the_encoder_refuses_what_a_slot_cannot_hold(opcode, descriptor, text):
    with refused("field-overflow", f"{opcode.name}.dst: .*{text}"):
        encode(opcode, {"dst": descriptor})


@pytest.mark.parametrize(
    ("src", "packed"),
    [
        ("sbuf<32, 0x10> step [2] num [8]", "10008000 02000100 01000100 08000100 01000100"),
        ("reg<5> step [2] num [8]", "05000080 02000100 01000100 08000100 01000100"),
        ("sbuf<0, 0x10> index sbuf<0, 0x20> num 8", "20000020 10000000 08000000 00000000 00000000"),
        ("sbuf<0, 0x10> index reg<5> num 8", "050000a0 10000000 08000000 00000000 00000000"),
    ],
)
def test_markers_and_spare_dimensions(src, packed):
    assert encoded(op("copy", src=src))[0][12:32].hex(" ", 4) == packed


EIGHT = "step [1] num [8]"
SHAPED = 0x4000_0000
CAST = {
    "src": f"sbuf<0, 0> {EIGHT}",
    "dst": f"sbuf<0, 64> {EIGHT}",
    "in_dtype": "fp32",
    "out_dtype": "bf16",
    "num_active_channels": 32,
}


@pytest.mark.parametrize(
    ("src", "rules"),
    [
        (f"psum<96, 4> {EIGHT}", ""),
        ("sbuf<0, 64> step [-1, 0] num [4, 2]", ""),
        (f"reg<0> {EIGHT}", ""),
        (f"reg<63> {EIGHT}", ""),
        (f"0x80000040 {EIGHT}", "A1 src"),
        (f"0x80000100 {EIGHT}", "A1 src"),
        (f"0x2400000 {EIGHT}", "A2 src"),
        (f"sbuf<0, 2> {EIGHT}", "A3 src"),
        (f"sbuf<16, 0> {EIGHT}", "G1 src"),
        ("sbuf<0, 0> step [1, 1] num [8, 0]", "T1 src, G3 dst"),
        (f"0x60000000 {EIGHT}", "T2 src"),
        (f"{SHAPED} step [0] num [0]", ""),
        (f"{SHAPED + 0x40000} step [0] num [0]", "G1 src"),
        ("sbuf<32, 0> index sbuf<32, 4> num 8", ""),
        ("sbuf<0, 0> index reg<3> num 8", ""),
        ("sbuf<0, 0> index sbuf<0, 4> num 0", "I1 src, G3 dst"),
        ("sbuf<0, 0> index sbuf<0, 2> num 8", "I2 src"),
        ("sbuf<0, 0> index psum<0, 0> num 8", "I2 src"),
        ("reg<3> index sbuf<0, 4> num 8", "I3 src"),
        ("sbuf<0, 2> index sbuf<0, 4> num 8", "I3 src"),
        ("0x2400000 index sbuf<0, 4> num 8", "I3 src"),
        ("sbuf<32, 0> index sbuf<0, 4> num 8", "I4 src"),
        ("psum<32, 0> index sbuf<0, 4> num 8", ""),
    ],
)
def test_rules_on_a_source(src, rules):
    assert broken(op("cast", CAST, src=src)) == rules


@pytest.mark.parametrize(
    ("changes", "where", "rules"),
    [
        ({"src": f"psum<0, 0> {EIGHT}"}, {"engine": "gpsimd"}, "A4 src"),
        ({"dst": f"psum<0, 0> {EIGHT}"}, {"generation": 3}, "A5 dst"),
        ({"dst": f"psum<0, 0> {EIGHT}"}, {}, ""),
        ({"dst": f"psum<0, 0> {EIGHT}", "out_dtype": "int32"}, {}, ""),
        ({"dst": "psum<0, 0> index sbuf<0, 4> num 8", "out_dtype": "int8"}, {}, "I3 dst"),
        ({"dst": "sbuf<0, 0> index sbuf<0, 4> num 8"}, {}, ""),
        ({"dst": "sbuf<0, 0> index sbuf<0, 4> num 8"}, {"generation": 3}, "T2 dst"),
    ],
)
def test_rules_that_depend_on_role_engine_and_chip(changes, where, rules):
    assert broken(op("cast", CAST, changes), **where) == rules


MX_LOAD = {"num_active_rows": 32, "num_active_cols": 8, "row_grp": 1, "col_grp": 15}


@pytest.mark.parametrize(
    ("dtype", "src", "rules"),
    [
        ("fp8_e4", "sbuf<0, 4> scale sbuf<0, 65> + 12 step -1 num 32", ""),
        ("fp4_e2", "sbuf<0, 2> scale sbuf<0, 64> + 0 step 1 num 32", ""),
        ("fp8_e4", "sbuf<0, 2> scale sbuf<0, 64> + 0 step 1 num 32", "X1 src"),
        ("fp8_e4", "psum<0, 0> scale sbuf<0, 64> + 0 step 1 num 32", "X1 src, P1 src"),
        ("fp8_e4", "0x60000000 scale sbuf<0, 64> + 0 step 1 num 32", "X1 src"),
        ("fp8_e4", "sbuf<0, 0> scale psum<0, 64> + 0 step 1 num 32", "X2 src"),
        ("fp8_e4", "sbuf<0, 0> scale 0x20000040 + 0 step 1 num 32", "X2 src"),
        ("fp8_e4", "sbuf<0, 0> scale sbuf<127, 64> + 4 step 1 num 32", "X2 src"),
        ("fp8_e4", "sbuf<0, 0> scale sbuf<0, 64> + 0 step 0 num 32", "X3 src"),
        ("fp8_e4", "sbuf<0, 0> scale sbuf<0, 64> + 0 step 1 num 33", "X3 src"),
        ("fp8_e4", "sbuf<0, 0> scale sbuf<0, 64> + 0 step 1 num 0", "X3 src, P4 num_active_cols"),
        ("fp8_e4", "sbuf<0, 0> scale sbuf<0, 64> + 16 step 1 num 32", "X4 src"),
        ("fp8_e4", "reg<1> scale sbuf<0, 64> + 16 step 1 num 32", ""),
        ("fp8_e5", "sbuf<0, 0> scale sbuf<0, 64> + 8 index sbuf<0, 128> num 32", ""),
        ("fp8_e5", "sbuf<0, 0> scale sbuf<0, 64> + 8 index sbuf<0, 130> num 32", "I2 src"),
        ("fp4_e2", "sbuf<0, 2> scale sbuf<0, 64> + 8 index sbuf<0, 128> num 32", "X1 src"),
        ("fp8_e5", "sbuf<0, 0> scale psum<0, 64> + 8 index sbuf<0, 128> num 32", "X2 src"),
        ("fp8_e5", "sbuf<0, 0> scale sbuf<0, 64> + 2 index sbuf<0, 128> num 32", "X4 src"),
    ],
)
def test_rules_on_mx_descriptors(dtype, src, rules):
    assert broken(op("ldweights_mx", MX_LOAD, in_dtype=dtype, src=src), engine="tensor") == rules


def test_an_operand_of_the_array_starts_on_a_quadrant():
    src = "sbuf<8, 0> scale sbuf<0, 64> + 0 step 1 num 32"
    load = op("ldweights_mx", MX_LOAD, in_dtype="fp8_e4", src=src)
    assert broken(load, engine="tensor") == "A6 src, P3 src"


def test_every_slot_is_reported_in_order_with_rule_field_and_value():
    slots = {
        "dst": f"sbuf<0, 1> {EIGHT}",
        "src1": "sbuf<0, 0> index sbuf<0, 4> num 8",
        "src0": "sbuf<0, 0> index sbuf<32, 4> num 8",
    }
    dtypes = dict.fromkeys(("src0_dtype", "src1_dtype", "out_dtype"), "fp32")
    found = violations(op("tensor_tensor_arith", slots, dtypes, num_active_channels=32))
    assert list(map(str, found)) == [
        "src0 = sbuf<0, 0x0> index sbuf<32, 0x4> num 8 "
        "has its data and its index in different quadrants (rule I4)",
        "src1 = sbuf<0, 0x0> index sbuf<0, 0x4> num 8 "
        "carries the indirect marker in a TENSOR3D slot (rule T2)",
        "dst = sbuf<0, 0x1> step [1, 1, 1] num [8, 1, 1] is not aligned to 4 bytes (rule A3)",
    ]
