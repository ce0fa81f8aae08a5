"""From format version 1, of a `.nprog` or an `isa.program`, to the forms of today."""

from dataclasses import replace
from math import prod

from neuron_mlir.arch import EngineType
from neuron_mlir.wire.codec import bundles
from neuron_mlir.wire.enums import TAG_SIZES, TransposeMode
from neuron_mlir.wire.image import CoreImage, Image, Queue
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.pe_tiles import ALL_LANES, XBUS_SELECTORS, weights_selector
from neuron_mlir.wire.transfers import Transfer

VERSION = 2

_SWAPPED = {TransposeMode.on: TransposeMode.widened, TransposeMode.widened: TransposeMode.on}


def upgraded_bundle(bundle: bytes, known: InstructionSet, generation: int) -> bytes:
    """Weights had the selector of their matmul, and the two narrow transposes each other's mode."""
    opcode = known.by_code.get(bundle[0])
    if opcode is None or opcode.name not in ("ldweights", "matmul"):
        return bundle
    i, changed = known.decode(bundle), bytearray(bundle)
    if opcode.name == "ldweights":
        if generation == 2 and (i.col_grp, i.xbus_sel) == (ALL_LANES, XBUS_SELECTORS[ALL_LANES]):
            changed[opcode.format.fields["xbus_sel"].offset] = weights_selector(
                i.col_grp, i.in_dtype
            )
    elif TAG_SIZES.get(i.in_dtype, 4) < 4 and i.transpose_mode in _SWAPPED:
        changed[opcode.format.fields["transpose_mode"].offset] = _SWAPPED[i.transpose_mode]
    return bytes(changed)


def upgraded_transfer(transfer: Transfer) -> Transfer:
    """A transpose spanned its whole transfer, and left out the size between its two."""
    if len(transfer.transpose) != 2 or min(transfer.transpose) < 1:
        return transfer
    tile_bytes = prod(transfer.transpose) * TAG_SIZES.get(transfer.src.dtype, 1)
    (outer, inner), between = transfer.transpose, transfer.src.total_bytes // tile_bytes
    return transfer._replace(transpose=(outer, between, inner)) if between > 1 else transfer


def plain_table(variables: int) -> tuple[int, ...]:
    """Each variable under its own id. That is what version 1 meant, which had no table."""
    return tuple(range(variables + 1))


def upgraded_image(image: Image) -> Image:
    def upgraded(core: CoreImage) -> CoreImage:
        known, generation = image.instruction_set, image.arch.generation
        old = bundles(core.streams[EngineType.PE])
        tensor = b"".join(upgraded_bundle(bundle, known, generation) for bundle in old)
        queues = {
            name: Queue(
                queue.semaphores,
                tuple(tuple(map(upgraded_transfer, block)) for block in queue.transfers),
            )
            for name, queue in core.queues.items()
        }
        table = plain_table(len(core.variables or image.interface.variables))
        streams = core.streams | {EngineType.PE: tensor}
        return replace(core, streams=streams, queues=queues, table=table)

    return replace(image, cores=tuple(map(upgraded, image.cores)))
