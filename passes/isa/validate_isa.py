"""validate-isa: the wire validators, on the bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.isa.programs import emitted_bundles, program_of
from neuron_mlir.sources import Stack
from neuron_mlir.wire.rules.dma import transfer_violations
from neuron_mlir.wire.transfers import Transfer
from neuron_mlir.wire.validation import Validator


@dataclass(frozen=True)
class ValidateIsaPass(KernelPass):
    """Refuse the first bundle or queued transfer that breaks a rule, naming rule and field."""

    name = "validate-isa"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        program = program_of(self, kernel)
        for engine, stream in groupby(emitted_bundles(self, program), key=itemgetter(0)):
            _, ops, bundles = zip(*stream, strict=True)
            validate_stream(bundles, list(map(stack_of, ops)), engine, arch)
        for queue in program.queues:
            for entry in queue.descriptors:
                validate_transfer(entry.transfer, stack_of(entry))


def validate_transfer(transfer: Transfer, source: Stack) -> None:
    if reasons := "; ".join(map(str, transfer_violations(transfer))):
        raise Error(f"invalid transfer: {reasons}", "invalid-bundle", source)


def validate_stream(
    bundles: Sequence[bytes], sources: Sequence[Stack], engine: EngineType, arch: Arch
) -> None:
    validator = Validator(INSTRUCTION_SET, engine, arch.generation)
    for index, broken in enumerate(validator.stream_violations(bundles)):
        try:
            validator.check(bundles[index], broken)
        except Error as error:
            raise error.at(sources[index]) from None
