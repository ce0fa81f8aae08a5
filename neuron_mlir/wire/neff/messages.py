"""Classes for the vendor's protobuf messages, whose definitions are not published."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

Schema = dict[str, list[tuple[int, str, str, bool]]]
"""For the fields that are read: the number, a name, the type, and whether it repeats."""


def message_class(messages: Schema, root: str) -> Any:
    schema = FileDescriptorProto(name="vendor.proto", syntax="proto3")
    for name, fields in messages.items():
        message = schema.message_type.add(name=name)
        for number, field, kind, repeats in fields:
            message.field.add(
                name=field,
                number=number,
                type="TYPE_MESSAGE" if kind in messages else f"TYPE_{kind.upper()}",
                type_name=f".{kind}" if kind in messages else None,
                label=FieldDescriptorProto.LABEL_REPEATED if repeats else None,
            )
    (pool := DescriptorPool()).Add(schema)
    return GetMessageClass(pool.FindMessageTypeByName(root))
