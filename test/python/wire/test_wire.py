"""The encoder, decoder and validators.

`data/wire_vectors.jsonl` holds bytes that were packed from the published layout tables by other
code than ours. They test our reading of the tables, not the hardware.
"""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from isa_support import encoded
from support import ROOT, refused

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType, Memory
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.chip.movement import COPY
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import bundles, encode
from neuron_mlir.wire.descriptors import Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.fields import I16, U16, U32, Addr4, Array, Choice, Field, Format, Text
from neuron_mlir.wire.rules.descriptors import Use, address_reasons, descriptor_reasons
from neuron_mlir.wire.templates import ARM_LAYOUTS, TEMPLATES, Slot
from neuron_mlir.wire.validation import Validator

LINES = (ROOT / "test" / "python" / "data" / "wire_vectors.jsonl").read_text().splitlines()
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
    opcode = INSTRUCTION_SET.by_code[vector["opcode"]]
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
    assert {name: INSTRUCTION_SET.decode(bundle)[name] for name in fields} == fields
    if "word_length" in vector:
        bundle = bytes([bundle[0], vector["word_length"], *bundle[2:]])
    stream = [
        bundle,
        *[encode(opcodes.DMA_EXTENSION, vector.get("extension", {}))] * ("extension" in vector),
    ]
    verdicts = Validator(
        INSTRUCTION_SET, opcode.engines[0], vector["generation"]
    ).stream_violations(stream)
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
    broken = Validator(INSTRUCTION_SET, opcode.engines[0], VECTORS[name]["generation"]).violations(
        encode(opcode, fields)
    )
    assert rule in {violation.rule for violation in broken}


def check(bundle, engine):
    Validator(INSTRUCTION_SET, engine, 3).check(
        bundle, Validator(INSTRUCTION_SET, engine, 3).violations(bundle)
    )


def test_a_refusal_names_the_engine_field_value_and_rule():
    bundle = bytes.fromhex(VECTORS["tensor-tensor-broadcast"]["hex"])
    with refused("invalid-bundle", r"on Pool: src0 = psum<0, 0x0> .* lie in SBUF \(rule A4\)"):
        check(bundle, EngineType.POOL)
    with refused("invalid-bundle", r"runs on DVE or Pool only \(rule H1\)"):
        check(bundle, EngineType.ACTIVATION)


@pytest.mark.parametrize("opcode", INSTRUCTION_SET.by_code.values(), ids=repr)
@given(noise=st.binary(min_size=62, max_size=62), generation=st.integers(2, 4))
def test_any_bytes_decode_and_encode_again_up_to_reserved_bits(opcode, noise, generation):
    bundle = bytes([opcode.code, 16]) + noise
    fields = {name: INSTRUCTION_SET.decode(bundle)[name] for name in opcode.format.fields}
    again = encode(opcode, fields)
    assert vars(INSTRUCTION_SET.decode(again)) == vars(INSTRUCTION_SET.decode(bundle))
    broken = {
        violation.rule
        for violation in Validator(INSTRUCTION_SET, opcode.engines[0], generation).violations(
            bundle
        )
    }
    assert again == bundle or broken & {"H1", "H4"}


def integers(kind):
    return st.integers(kind.low, kind.high)


PLACES = st.builds(
    lambda base, quadrant, word: base[0] + 32 * quadrant * base[1] + 4 * word,
    st.sampled_from([(0, PARTITION), (PSUM, 0x8000)]),
    st.integers(0, 3),
    st.integers(0, 0xFFF),
)
UNMARKED = PLACES | integers(U32).map(without_marker)


def descriptors(slot, arm):
    """The word that leads a slot picks the arm, so only the others may carry any marker."""
    if arm is Tensor:
        steps, counts = (values_of(Array(kind, slot.rank)) for kind in (I16, U16))
        return st.builds(Tensor, UNMARKED, steps, counts)
    first, *others = ARM_LAYOUTS[arm]
    lead = UNMARKED if arm is MxTensor else UNMARKED.map(lambda word: word & ~(1 << 30))
    return st.builds(arm, **{first.name: lead}, **{f.name: values_of(f.kind) for f in others})


def arms(slot):
    family = slot.template(4).family
    return [arm for arm in (family.static, family.indirect) if arm]


def values_of(kind):
    """Any value that the field holds, and mostly those that get past the header's rules."""
    if isinstance(kind, Slot):
        return st.one_of(descriptors(kind, arm) for arm in arms(kind))
    if isinstance(kind, Array):
        return st.tuples(*[values_of(kind.element)] * kind.length)
    if isinstance(kind, Text):
        return st.text(st.characters(min_codepoint=1, max_codepoint=255), max_size=kind.length)
    if isinstance(kind, Choice):
        return st.sampled_from([value for value in kind.names if value <= kind.high])
    return PLACES | integers(kind) if isinstance(kind, Addr4) else integers(kind)


SLOTS = {name: Slot(name, "dtype") for name in TEMPLATES}


@pytest.mark.parametrize(("name", "arm"), [(n, arm) for n in SLOTS for arm in arms(SLOTS[n])])
@settings(max_examples=30)
@given(data=st.data())
def test_every_arm_of_every_template_unpacks_as_it_was_packed(name, arm, data):
    slot = SLOTS[name]
    value = data.draw(descriptors(slot, arm))
    assert slot.pack(value) >> slot.bits == 0
    assert slot.unpack(slot.pack(value)) == value


def assert_judged(stream, engine, generation):
    """Validate, and check that whatever passes is a bundle that the encoder could have made."""
    verdicts = Validator(INSTRUCTION_SET, engine, generation).stream_violations(stream)
    for bundle, broken in zip(stream, verdicts, strict=True):
        if broken:
            with refused("invalid-bundle", rf"\(rule {broken[0].rule}\)"):
                Validator(INSTRUCTION_SET, engine, 3).check(bundle, broken)
        else:
            i = INSTRUCTION_SET.decode(bundle)
            assert encode(i.opcode, {name: i[name] for name in i.opcode.format.fields}) == bundle


@pytest.mark.parametrize("opcode", INSTRUCTION_SET.by_code.values(), ids=repr)
@settings(max_examples=15)
@given(data=st.data())
def test_any_fields_survive_as_bytes_and_as_text_and_are_judged(opcode, data):
    generation = data.draw(st.sampled_from(range(4, opcode.generation - 1, -1)))
    fields = [f for f in opcode.format.fields.values() if generation in f.generations]
    values = data.draw(st.fixed_dictionaries({f.name: values_of(f.kind) for f in fields}))
    bundle = encode(opcode, values)
    assert {name: INSTRUCTION_SET.decode(bundle)[name] for name in values} == values
    assert encoded(f"isa.{INSTRUCTION_SET.decode(bundle)}") == [bundle]
    for engine in opcode.engines:
        assert_judged([bundle, encode(opcodes.DMA_EXTENSION, {})], engine, generation)


@given(
    stream=st.lists(st.binary(min_size=64, max_size=64), min_size=1, max_size=3),
    engine=st.sampled_from(DATAPATH_ENGINES),
    generation=st.integers(2, 4),
)
def test_any_64_bytes_are_decoded_or_refused_and_judged(stream, engine, generation):
    for bundle in stream:
        if bundle[0] in INSTRUCTION_SET.by_code:
            assert str(INSTRUCTION_SET.decode(bundle)).startswith(
                INSTRUCTION_SET.by_code[bundle[0]].name
            )
        else:
            with refused("invalid-bundle", f"opcode {bundle[0]:#04x} is unknown"):
                INSTRUCTION_SET.decode(bundle)
    assert_judged(stream, engine, generation)


WHOLE = [v for v in VECTORS.values() if "opcode" in v and not {"range", "breaks"} & set(v)]


@settings(max_examples=400)
@given(vector=st.sampled_from(WHOLE), offset=st.integers(1, 127), byte=st.integers(0, 255))
def test_a_valid_bundle_with_one_byte_changed_is_judged(vector, offset, byte):
    """Unlike noise, these reach the rules of their opcode."""
    stream = bytearray.fromhex(vector["hex"])
    stream[offset % len(stream)] = byte
    engine = INSTRUCTION_SET.by_code[vector["opcode"]].engines[0]
    assert_judged(list(bundles(bytes(stream))), engine, vector["generation"])


def test_a_value_that_overflows_its_field_is_refused():
    with refused("field-overflow", "copy.src: 40000 is outside -32768..32767"):
        encode(COPY, {"src": Tensor(0, (40000,), (2,)).padded(4)})


@pytest.mark.parametrize("name", ['a"b\\c', "\t\x08\x7f", "größe", "a\0b"])
def test_a_queue_name_is_shown_as_the_dialect_reads_it(name):
    bundle = encode(opcodes.DMA_TRIGGER, {"dma_queue_name": name})
    assert encoded(f"isa.{INSTRUCTION_SET.decode(bundle)}") == [bundle]


def test_fields_cannot_overlap():
    with pytest.raises(ValueError, match="overlaps"):
        Format("F", Field("a", 12), Field("b", 12, bit=4))
