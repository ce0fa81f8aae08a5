"""neuron-objdump: disassemble and validate the bundles of a saved program."""

import argparse
from collections.abc import Sequence

from neuron_mlir.arch import EngineType
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.diagnostics import Error
from neuron_mlir.sources import SourceLine
from neuron_mlir.tools.reporting import run_command
from neuron_mlir.wire.codec import bundles, decode
from neuron_mlir.wire.container import read_image
from neuron_mlir.wire.image import CoreImage, Image
from neuron_mlir.wire.opcode import Violation
from neuron_mlir.wire.rules.dma import transfer_violations
from neuron_mlir.wire.transfers import Transfer
from neuron_mlir.wire.validation import Validator


def main(args: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="neuron-objdump", description=__doc__.partition(": ")[2])
    parser.add_argument("file", metavar="FILE.nprog|FILE.neff")
    parser.add_argument("--bytes", action="store_true", help="also print each bundle's 64 bytes")
    options = parser.parse_args(args)
    return run_command(parser.prog, lambda: _dump(options.file, options.bytes))


def _dump(file: str, with_bytes: bool) -> None:
    image = read_image(file, INSTRUCTION_SET)
    _print_interface(image)
    invalid = 0
    for number, core in enumerate(image.cores):
        if core.variables:
            print(f"\ncore {number}, its variables from 1 are: {list(core.variables)}")
        if core.table:
            print(f"\ncore {number}, its table lists the variables: {list(core.table)}")
        if core.activation_sets:
            print(f"\ncore {number}, activation sets: {list(core.activation_sets)}")
        for id, lists in enumerate(core.replica_groups):
            print(f"\ncore {number}, group_id {id}: {list(map(list, lists))}")
        for engine, stream in core.streams.items():
            print(f"\ncore {number}, {engine.internal_name} ({engine.external_name} engine):")
            invalid += _print_stream(image, core, engine, stream, with_bytes)
        for name, queue in core.queues.items():
            print(f"\ncore {number}, queue {name!r} on semaphores {list(queue.semaphores)}:")
            for index, block in enumerate(queue.transfers):
                for position, transfer in enumerate(block):
                    invalid += _print_transfer("+" if position else str(index), transfer)
    if invalid:
        message = f"{invalid} {'entry is' if invalid == 1 else 'entries are'} invalid"
        raise Error(message, "invalid-bundle", (SourceLine(file),))


def _print_interface(image: Image) -> None:
    interface = image.interface
    print(f"program {interface.name!r} for {image.arch}")
    results = {result.variable for result in interface.results}
    kinds = {"argument": {*interface.arguments}, "constant": {*interface.constants}}
    kinds |= {"result": results, "printed": {*interface.prints}}
    for id, (name, dtype, shape) in interface.variables.items():
        roles = " and ".join(kind for kind, ids in kinds.items() if id in ids) or "scratch"
        print(f"  var {id}: {roles} {name!r}, {dtype}{list(shape)}")


def _print_stream(
    image: Image, core: CoreImage, engine: EngineType, stream: bytes, with_bytes: bool
) -> int:
    invalid, shown = 0, None
    entries = list(bundles(stream))
    verdicts = Validator(INSTRUCTION_SET, engine, image.arch.generation).stream_violations(entries)
    for index, (bundle, broken) in enumerate(zip(entries, verdicts, strict=True)):
        if (source := core.source(engine, index)[:1]) and source != shown:
            print(f"  ; {source[0]}")
            shown = source
        opcode = INSTRUCTION_SET.opcode_at(entries, index)
        print(f"{index:7}  {decode(bundle, opcode) if opcode else 'unknown'}")
        if with_bytes or not opcode:
            print(f"{'':9}{bundle.hex(' ', -4)}")
        invalid += _print_violations(broken)
    return invalid


def _print_transfer(label: str, transfer: Transfer) -> bool:
    swap = f", transpose = {list(transfer.transpose)}" if transfer.transpose else ""
    sides = f"src = {transfer.src}, dst = {transfer.dst}"
    print(f"{label:>7}  {sides}{swap}{', adds' * transfer.adds}")
    return _print_violations(tuple(transfer_violations(transfer)))


def _print_violations(violations: Sequence[Violation]) -> bool:
    for violation in violations:
        print(f"{'':9}^ invalid: {violation}")
    return bool(violations)
