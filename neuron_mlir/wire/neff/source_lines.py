"""The source line of each bundle, from the protobuf files that neuronx-cc has had since 2.23."""

from functools import cache
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from neuron_mlir.sources import SourceLine, Stack

_SCHEMA: dict[str, list[tuple[int, str, str, bool]]] = {
    "Pair": [(1, "key", "string", False), (2, "value", "string", False)],
    "Record": [
        (1, "id", "uint64", False),
        (3, "parents", "uint64", True),
        (7, "pairs", "Pair", True),
    ],
    "File": [(3, "records", "Record", True), (5, "sources", "string", True)],
}
"""For the fields that we read: the number, a name, the type, and whether it repeats."""


@cache
def debug_file() -> Any:
    """The class of a `.dbg` file."""
    schema = FileDescriptorProto(name="neff_debug.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = schema.message_type.add(name=name)
        for number, field, kind, repeats in fields:
            message.field.add(
                name=field,
                number=number,
                type="TYPE_MESSAGE" if kind in _SCHEMA else f"TYPE_{kind.upper()}",
                type_name=f".{kind}" if kind in _SCHEMA else None,
                label=FieldDescriptorProto.LABEL_REPEATED if repeats else None,
            )
    (pool := DescriptorPool()).Add(schema)
    return GetMessageClass(pool.FindMessageTypeByName("File"))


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
