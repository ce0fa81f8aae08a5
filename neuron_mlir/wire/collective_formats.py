"""The layouts of the bundles that start collectives, and that ask for ranks."""

from neuron_mlir.wire.enums import Chaining, CollectiveType, RankTarget
from neuron_mlir.wire.fields import I32, U16, U32, Addr8, Array, Choice, Field, Format, Integer
from neuron_mlir.wire.formats import ALU, DTYPE, HEADER, MASK

OPERAND_RANK = 2

_TYPE, _U64 = Choice(CollectiveType), Integer(64)


def _operand(name: str, offset: int) -> tuple[Field, ...]:
    """Steps count elements, and dimension 0 is the innermost."""
    return (
        Field(f"{name}_addr", offset, Addr8()),
        Field(f"{name}_step", offset + 8, Array(I32, OPERAND_RANK)),
        Field(f"{name}_num", offset + 16, Array(U32, OPERAND_RANK)),
    )


PSEUDO_TRIGGER_COLLECTIVE = Format(
    "PSEUDO_TRIGGER_COLLECTIVE",
    *HEADER,
    Field("op", 12, ALU),
    Field("dtype", 13, DTYPE),
    Field("group_id", 14, U16),
    Field("input_tensor_id", 16, U32),
    Field("output_tensor_id", 20, U32),
    Field("num_elements", 24, _U64),
    Field("ctype", 32, _TYPE),
    Field("src_offset", 48, _U64),
    Field("dst_offset", 56, _U64),
)
PSEUDO_TRIGGER_COLLECTIVE2 = Format(
    "PSEUDO_TRIGGER_COLLECTIVE2",
    *HEADER,
    Field("op", 12, ALU),
    Field("dtype", 13, DTYPE),
    Field("ctype", 14, _TYPE),
    Field("cc_dim", 15),
    *_operand("src0", 16),
    *_operand("src1", 40),
)
PSEUDO_COLLECTIVE_EXTENSION = Format(
    "PSEUDO_COLLECTIVE_EXTENSION",
    Field("chaining", 1, Choice(Chaining)),
    Field("group_id", 2, U16),
    Field("channel_id", 4, U16),
    Field("stream_id", 6, U16),
    *_operand("dst", 8),
    Field("scratch_addr", 32, U32),
    Field("scratch_bytes", 36, U32),
    Field("scratch_partitions", 40),
    Field("priority", 41),
    Field("unique_tensors", 42),
    Field("permute_chain", 43),
    Field("src1_bitmap", 44, MASK),
    Field("cross_sbuf_output", 45),
)
PSEUDO_SEND_RECV = Format(
    "PSEUDO_SEND_RECV",
    *HEADER,
    Field("tensor_id", 12, U32),
    Field("peer_id", 16, _U64),
    Field("is_send", 24),
    Field("offset", 48, _U64),
    Field("size", 56, _U64),
)
PSEUDO_RING_RANK = Format(
    "PSEUDO_RING_RANK",
    *HEADER,
    Field("group_id", 12, U16),
    Field("channel_id", 14, U16),
    Field("iteration_id", 16, U16),
    Field("register", 18),
    Field("stream_id", 20, U16),
)
PSEUDO_RANK_ID = Format(
    "PSEUDO_RANK_ID",
    *HEADER,
    Field("target", 12, Choice(RankTarget)),
    # The register lies in the top byte of the address, so the two exclude each other.
    Field("address", 16, Integer(56)),
    Field("register", 23),
)
