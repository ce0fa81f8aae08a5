"""The vendor's restrictions on views and dynamic loops, which both work here without them."""

from neuron_mlir.portability import API_REFERENCE, MIGRATION_GUIDE, Restriction

SECOND_OFFSET = Restriction(
    "the vendor's views take only one dynamic offset",
    API_REFERENCE,
    "add the offsets up in a tile, and pass that as the scalar_offset of .ap",
)
DYNAMIC_VIEW = Restriction(
    "the vendor's .view does not follow a dynamic offset or an index",
    API_REFERENCE,
    "call .view first, or pass dtype to .ap",
)
LOOSE_SHAPE = Restriction("the vendor's .reshape takes one argument", API_REFERENCE, "pass a tuple")
TENSOR_BOUND = Restriction(
    "the bounds of the vendor's dynamic loops are integers or registers",
    API_REFERENCE,
    "load the tensor with nisa.register_load",
)
CONDITION = Restriction(
    "the vendor's nl.while_loop starts from a register, and its body returns one",
    API_REFERENCE,
    "make one with nisa.register_alloc",
)
BODY_RESULT = Restriction(
    "the body of nl.fori_loop returns a value, which is lost",
    MIGRATION_GUIDE,
    "write it to a tile that is allocated before the loop",
)


PRIVATE_RESULT = Restriction(
    "the kernel returns this tensor, which since NKI 0.3 must be shared",
    MIGRATION_GUIDE,
    "allocate it with buffer=nl.shared_hbm",
)
