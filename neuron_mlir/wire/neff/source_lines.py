"""The source line of each bundle, from the protobuf files that neuronx-cc has had since 2.23."""

from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.wire.neff.messages import Schema, message_class

_SCHEMA: Schema = {
    "Pair": [(1, "key", "string", False), (2, "value", "string", False)],
    "Record": [
        (1, "id", "uint64", False),
        (3, "parents", "uint64", True),
        (7, "pairs", "Pair", True),
    ],
    "File": [(3, "records", "Record", True), (5, "sources", "string", True)],
}


@cache
def debug_file() -> Any:
    return message_class(_SCHEMA, "File")


def source_lines(of_bundles: bytes, of_instructions: bytes) -> list[Stack]:
    """Each bundle's record names that of its instruction. Malformed files give no lines."""
    try:
        instructions = debug_file().FromString(of_instructions)
        if not instructions.sources:
            return []
        lines: dict[int, Stack] = {}
        for record in instructions.records:
            pairs = {pair.key: pair.value for pair in record.pairs}
            if "kernel_line" in pairs:
                file = instructions.sources[int(pairs["kernel_file"])]
                lines[record.id] = (SourceLine(file, int(pairs["kernel_line"])),)
        records = debug_file().FromString(of_bundles).records
        return [lines.get(record.parents[0], ()) if record.parents else () for record in records]
    except (DecodeError, LookupError, ValueError):
        return []
