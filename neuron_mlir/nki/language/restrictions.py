"""The calls that the vendor's versions of these functions refuse.

Each check takes the arguments of a call that has worked here.
"""

from collections.abc import Iterator
from typing import Any

from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import API_REFERENCE, NO_CONSTANTS, RELEASE_NOTES, REPORTS, Restriction
from neuron_mlir.tracing.memory import is_hbm, is_psum, is_sbuf
from neuron_mlir.tracing.tensor import NkiTensor

Found = Iterator[Restriction]

_THROUGH_SBUF = "copy it to SBUF first"


def same_shapes(x: Any, y: Any, dtype: Any = None) -> Found:
    if isinstance(x, NkiTensor) and isinstance(y, NkiTensor) and x.shape != y.shape:
        problem = f"the vendor's operators do not broadcast the shapes {x.shape} and {y.shape}"
        instead = "use nl.broadcast_to, or nisa.tensor_scalar for a column"
        yield Restriction(problem, RELEASE_NOTES, instead)


def power(x: Any, y: Any, dtype: Any = None) -> Found:
    yield from same_shapes(x, y)
    if not isinstance(y, NkiTensor):
        problem = "the vendor's nl.power takes no constant exponent"
        yield Restriction(problem, RELEASE_NOTES, "pass a tile from nl.full")


def remainder(x: Any, y: Any, dtype: Any = None) -> Found:
    problem = "the vendor's compiler has no nl.mod or nl.fmod"
    instead = "take off a multiple found with nl.reciprocal and nl.floor, or use nl.bitwise_and"
    yield Restriction(problem, RELEASE_NOTES, instead)


def rsqrt(x: NkiTensor, dtype: Any = None) -> Found:
    if is_psum(x.buffer):
        problem = "since NKI 0.5, nl.rsqrt cannot read PSUM"
        yield Restriction(problem, RELEASE_NOTES, "use nisa.activation with op=nl.rsqrt")


def matmul(x: NkiTensor, y: NkiTensor, transpose_x: bool = False) -> Found:
    if not transpose_x:
        problem = "the vendor's nl.matmul does not transpose x"
        yield Restriction(problem, RELEASE_NOTES, "pass x transposed, with transpose_x=True")
    if is_psum(x.buffer) or is_psum(y.buffer):
        yield Restriction("an operand of nl.matmul is in PSUM", API_REFERENCE, _THROUGH_SBUF)


def where(condition: NkiTensor, x: Any, y: Any, dtype: Any = None) -> Found:
    if not (isinstance(x, NkiTensor) and isinstance(y, NkiTensor)):
        problem = "the vendor's nl.where chooses between two tiles, and takes no constant"
        yield Restriction(problem, API_REFERENCE, "pass a tile from nl.full")
    yield from same_shapes(condition, x)
    yield from same_shapes(condition, y)


def random_seed(seed: Any) -> Found:
    if not isinstance(seed, NkiTensor):
        problem = "the vendor's nl.random_seed takes a tile, and no constant"
        yield Restriction(problem, RELEASE_NOTES, f"pass nl.full((1, 1), {seed}, nl.int32)")


def load(src: NkiTensor, dtype: Any = None) -> Found:
    if not is_hbm(src.buffer):
        yield Restriction("nl.load reads HBM only", API_REFERENCE, "use nl.copy for a tile")


def store(dst: NkiTensor, value: NkiTensor) -> Found:
    if is_sbuf(dst.buffer) or is_hbm(value.buffer):  # PSUM is an error of the DMA
        yield Restriction("nl.store goes from SBUF to HBM only", API_REFERENCE, "use nisa.dma_copy")


def broadcast_to(x: NkiTensor, shape: Any, dtype: Any = None) -> Found:
    if is_hbm(x.buffer):
        yield Restriction("nl.broadcast_to cannot read HBM", API_REFERENCE, "use nl.load first")


def device_print(print_prefix: str, tensor: NkiTensor) -> Found:
    if is_psum(tensor.buffer):
        yield Restriction("nl.device_print cannot read PSUM", API_REFERENCE, _THROUGH_SBUF)


def constant(element: DType, *, has_dtype: bool) -> Found:
    if has_dtype:
        problem = "the vendor's nl.shared_constant has no argument dtype"
        yield Restriction(problem, API_REFERENCE, "convert the array, or pass dtype to nl.load")
    elif element in NO_CONSTANTS:
        problem = f"the vendor's nl.shared_constant takes no {element}"
        yield Restriction(problem, API_REFERENCE, "pass the bytes as uint8, and view the result")


FILLED_HBM = Restriction(
    "the vendor's compiler cannot give a tensor in HBM an initial value",
    REPORTS,
    "allocate it with nl.ndarray, and store a filled tile into it",
)
