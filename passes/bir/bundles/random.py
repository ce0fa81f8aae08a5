"""The bundles of the instructions on random numbers."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.random import (
    DROPOUT,
    RAND2,
    RAND_GET_STATE,
    RAND_SET_STATE,
    RNG,
    SET_RNG_SEED,
)
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.bir.bundles.compute import destination_only, result, source_only, unary
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Refs,
    dense_address,
    encodes,
    immediates,
    typed_immediate,
)
from neuron_mlir.passes.bir.bundles.registers import SCRATCH_REGISTER, one_element
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.enums import (
    Distribution,
    OperandSource,
    RandomAlgorithm,
    RandomGenerator,
    output_tag,
)

_XORWOW = {"algorithm": RandomAlgorithm.xorwow, "generator": RandomGenerator.xorwow}


@encodes(bir.RngOp)
def _rng(op: bir.RngOp, refs: Refs, arch: Arch) -> Bundles:
    return [(RNG, destination_only(op, refs, output_tag(refs["dst"].dtype)))]


@encodes(bir.Rand2Op)
def _rand2(op: bir.Rand2Op, refs: Refs, arch: Arch) -> Bundles:
    fields = result(op, refs) | immediates(op, refs, min="min", max="max")
    fields |= {"algorithm": RandomAlgorithm.xorwow, "post_process": Distribution.uniform}
    return [(RAND2, fields)]


@encodes(bir.DropoutOp)
def _dropout(op: bir.DropoutOp, refs: Refs, arch: Arch) -> Bundles:
    fields = unary(op, refs, "data", moves_bits=True)
    return [(DROPOUT, fields | typed_immediate(op, refs, "prob", "threshold"))]


@encodes(bir.RandGetStateOp)
def _get_state(op: bir.RandGetStateOp, refs: Refs, arch: Arch) -> Bundles:
    return [(RAND_GET_STATE, result(op, refs) | _XORWOW)]


@encodes(bir.RandSetStateOp)
def _set_state(op: bir.RandSetStateOp, refs: Refs, arch: Arch) -> Bundles:
    return [(RAND_SET_STATE, source_only(op, refs, "src_seeds", "in_dtype") | _XORWOW)]


@encodes(bir.SetRngSeedOp)
def _seed(op: bir.SetRngSeedOp, refs: Refs, arch: Arch) -> Bundles:
    load = one_element(SCRATCH_REGISTER, DType.uint32)
    load["start_addr"] = dense_address(op, refs, "src_seeds")
    seed = {"seed_src": OperandSource.register, "seed": SCRATCH_REGISTER}
    return [(opcodes.TENSOR_LOAD, load), (SET_RNG_SEED, seed)]
