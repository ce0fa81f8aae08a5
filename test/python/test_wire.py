"""The encoder, decoder and validators.

`data/wire_vectors.jsonl` holds bytes that were packed from the published layout tables by other
code than ours. They test our reading of the tables, not the hardware.
"""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refused

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.wire import opcodes, rules
from neuron_mlir.wire.codec import decode, encode
from neuron_mlir.wire.descriptors import Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.fields import Array, Field, Format
from neuron_mlir.wire.opcodes import OPCODES
from neuron_mlir.wire.rules.descriptors import Use, address_reasons, descriptor_reasons
from neuron_mlir.wire.templates import Slot

LINES = (Path(__file__).parent / "data" / "wire_vectors.jsonl").read_text().splitlines()
VECTORS = {vector["name"]: vector for vector in map(json.loads, LINES)}


def descriptor(address=0, steps=(), counts=(), data=0, count=0, index=None, step=None, **scale):
    if index is None:
        return (
            MxTensor(data, **scale, step=step, size=count)
            if scale
            else Tensor(address, tuple(steps), tuple(counts))
        )
    return (MxIndirect if scale else Indirect)(
        data, **scale, index=without_marker(index), size=count
    )


def without_marker(index):
    return index & ~(1 << 29)


def field_value(value, kind):
    if isinstance(value, dict):
        return descriptor(**value)
    if isinstance(kind, Array):
        return (*value, *[0] * (kind.length - len(value)))
    return value


def bundle_of(vector, **changes):
    opcode = OPCODES[vector["opcode"]]
    fields = {n: field_value(v, opcode.format.fields[n].kind) for n, v in vector["fields"].items()}
    return opcode, fields | changes


def check_descriptor(vector):
    use = Use(vector["dtype"], tuple(map(Memory, vector["memories"])), vector["writes"])
    if vector["template"] == "ADDR4":
        return vector["value"].to_bytes(4, "little"), address_reasons(vector["value"], use)
    slot = Slot(vector["template"], "dtype")
    value = field_value(vector["value"], slot)
    assert slot.unpack(slot.pack(value)) == value
    reasons = descriptor_reasons(value, slot.template(vector["generation"]), use)
    return slot.pack(value).to_bytes(slot.bits // 8, "little"), reasons


def check_bundle(vector):
    opcode, fields = bundle_of(vector)
    bundle = encode(opcode, fields)
    assert {name: decode(bundle)[name] for name in fields} == fields
    if "word_length" in vector:
        bundle = bytes([bundle[0], vector["word_length"], *bundle[2:]])
    stream = [
        bundle,
        *[encode(opcodes.DMA_EXTENSION, vector.get("extension", {}))] * ("extension" in vector),
    ]
    verdicts = rules.stream_violations(stream, opcode.engines[0], vector["generation"])
    return b"".join(stream), [violation for broken in verdicts for violation in broken]


def check_vector(vector):
    packed, broken = (check_descriptor if "template" in vector else check_bundle)(vector)
    assert packed[slice(*vector.get("range", [None]))].hex() == vector["hex"]
    if "range" not in vector:  # a fragment cannot be validated
        found = {rule for rule, *_ in broken}
        assert vector["breaks"] in found if "breaks" in vector else not found


@pytest.mark.parametrize("name", VECTORS)
def test_vector(name):
    check_vector(VECTORS[name])


def tensor(address, count=4, rank=3):
    return Tensor(address, (1,), (count,)).padded(rank)


PSUM, PARTITION = 0x200_0000, 0x4_0000


@pytest.mark.parametrize(
    ("name", "changes", "rule"),
    [
        ("arith-mult-add", {"num_active_channels": 0}, "G1"),
        ("arith-mult-add", {"src": tensor(32 * PARTITION)}, "G1"),
        ("arith-mult-add", {"in_dtype": 11}, "G2"),
        ("arith-mult-add", {"in_dtype": 17}, "H3"),
        ("arith-mult-add", {"op0": 0x22}, "H3"),
        ("arith-mult-add", {"op0": 0x07}, "TS2"),
        ("arith-mult-add", {"dst": tensor(0x2000, 5)}, "G3"),
        ("arith-mult-add", {"dst": tensor(PSUM), "out_dtype": 6}, "A5"),
        ("arith-mult-add", {"src": Indirect(0x1000, 0x3000, 4)}, "T2"),
        ("arith-mult-add", {"imm0_src": 1, "imm0": 0x3002}, "TS6"),
        ("arith-mult-add", {"imm0_src": 1, "imm0": 64 * PARTITION}, "G6"),
        ("bitvec-shift-pair", {"out_dtype": 8}, "TS4"),
        ("tensor-tensor-broadcast", {"src1": tensor(PSUM, 32)}, "G5"),
        ("tensor-tensor-broadcast", {"op": 0xC4}, "V1"),
        ("tensor-tensor-scan", {"imm0_dtype": 6}, "V3"),
        ("tensor-reduce-negated-max", {"op_dim": 3}, "G3"),
        ("memset-bf16-one", {"set_value": 0x1_0000}, "V8"),
        ("activate-exp-sum", {"bias_src_n": 1, "bias_dtype": 10}, "V9"),
        ("ldweights-bf16", {"row_grp": 5}, "P3"),
        ("ldweights-bf16", {"num_active_cols": 64}, "P4"),
        ("matmul-bf16-single", {"psum_zero_region": 1}, "P6"),
        ("matmul-bf16-single", {"out_dtype": 6}, "H4"),
        ("matmul-bf16-single", {"psum_accumulate_flags": 4}, "P5"),
        ("matmul-v2-tile-64-32-middle", {"xbus_sel": 1}, "P8"),
        ("pseudo-dma-sbuf-to-dram", {"in_dtype": 11}, "D2"),
        ("pseudo-dma-sbuf-to-dram", {"src_bound_reg": 3}, "D3"),
    ],
)
def test_one_changed_field_breaks_its_rule(name, changes, rule):
    opcode, fields = bundle_of(VECTORS[name], **changes)
    broken = rules.violations(
        encode(opcode, fields), opcode.engines[0], VECTORS[name]["generation"]
    )
    assert rule in {violation.rule for violation in broken}


def check(bundle, engine):
    rules.check(bundle, engine, rules.violations(bundle, engine, 3))


def test_a_refusal_names_the_engine_field_value_and_rule():
    bundle = bytes.fromhex(VECTORS["tensor-tensor-broadcast"]["hex"])
    with refused("invalid-bundle", r"on Pool: src0 = psum<0, 0x0> .* lie in SBUF \(rule A4\)"):
        check(bundle, EngineType.POOL)
    with refused("invalid-bundle", r"runs on DVE or Pool only \(rule H1\)"):
        check(bundle, EngineType.ACTIVATION)


@pytest.mark.parametrize("opcode", OPCODES.values(), ids=repr)
@given(noise=st.binary(min_size=62, max_size=62), generation=st.integers(2, 4))
def test_any_bytes_decode_and_encode_again_up_to_reserved_bits(opcode, noise, generation):
    bundle = bytes([opcode.code, 16]) + noise
    fields = {name: decode(bundle)[name] for name in opcode.format.fields}
    again = encode(opcode, fields)
    assert vars(decode(again)) == vars(decode(bundle))
    broken = {
        violation.rule for violation in rules.violations(bundle, opcode.engines[0], generation)
    }
    assert again == bundle or broken & {"H1", "H4"}


def test_a_value_that_overflows_its_field_is_refused():
    with refused("field-overflow", "copy.src: 40000 is outside -32768..32767"):
        encode(opcodes.COPY, {"src": Tensor(0, (40000,), (2,)).padded(4)})


def test_fields_cannot_overlap():
    with pytest.raises(ValueError, match="overlaps"):
        Format("F", Field("a", 12), Field("b", 12, bit=4))
