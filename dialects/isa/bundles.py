"""An op for each opcode, generated from its wire format.

    isa.memset dst_element_count = 4, dtype = fp32, num_active_channels = 128,
        set_value = 0x3f800000, dst = sbuf<0, 0x4000> step [1, 1, 1, 1] num [4, 1, 1, 1]

Each field is a property, and one that is left out is zero. `emit-descriptors` adds `bytes`.
"""

import struct
from abc import ABC
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, LocationAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent

from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.isa import attributes
from neuron_mlir.dialects.isa.attributes import DescriptorAttr
from neuron_mlir.dialects.isa.program import StreamOp
from neuron_mlir.dialects.neuron.attributes import (
    integer,
    integers,
    integers_of,
    parse_integers,
    parse_number,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.settings import SettingsOp
from neuron_mlir.wire import fields
from neuron_mlir.wire.codec import decode, encode
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.templates import Slot


class _Storage:
    """How the values of one kind of field are kept in the IR."""

    def __init__(
        self, kind: type[Attribute], wrap: Callable[[Any], Attribute], unwrap: Callable[[Any], Any]
    ) -> None:
        self.kind, self.wrap, self.unwrap = kind, wrap, unwrap


def _storage(kind: fields.Kind) -> _Storage:
    if isinstance(kind, Slot):
        return _Storage(DescriptorAttr, DescriptorAttr.of, lambda attr: attr.data)
    if isinstance(kind, fields.Array):
        return _Storage(DenseArrayBase, integers, integers_of)
    if isinstance(kind, fields.Text):
        return _Storage(StringAttr, StringAttr, lambda attr: attr.data)
    if isinstance(kind, fields.Integer) and kind.high >> 63:  # an i64 keeps the top bit as a sign
        return _Storage(IntegerAttr, integer, lambda attr: attr.value.data % (1 << kind.bits))
    return _Storage(IntegerAttr, integer, lambda attr: attr.value.data)


def _parse_field(parser: Parser, kind: fields.Kind) -> Any:
    if isinstance(kind, Slot):
        descriptor = DescriptorAttr.parse_inline(parser)
        return descriptor.padded(kind.rank) if isinstance(descriptor, Tensor) else descriptor
    if isinstance(kind, fields.Array):
        values = parse_integers(parser)
        return values + (0,) * (kind.length - len(values))
    if isinstance(kind, fields.Text):
        return parser.parse_str_literal()
    if isinstance(kind, fields.Choice):
        if "widened" in kind.values and parser.parse_optional_keyword("packed"):
            return kind.values["widened"]  # the name of this value in version 1
        return attributes.parse_choice(parser, kind)
    if isinstance(kind, fields.Addr8):
        return attributes.parse_addr8(parser)
    if isinstance(kind, fields.Addr4):
        return attributes.parse_addr4(parser)
    if (address := attributes.parse_optional_place(parser)) is not None:
        return address
    if not isinstance(kind, fields.Word):
        return parser.parse_integer()
    number = parse_number(parser)  # a float stands for its float32 bits
    return number if isinstance(number, int) else struct.unpack("I", struct.pack("f", number))[0]


class StreamEntry(SettingsOp, ABC):
    """Something that stands for one bundle of a stream."""

    traits = traits_def(HasParent(StreamOp))

    def emitted(self) -> bytes | None:
        """The bundle, once it has been emitted."""
        text = self.properties.get("bytes")
        return bytes.fromhex(text.data) if type(text) is StringAttr else None

    def verify_(self) -> None:
        try:
            emitted = self.emitted()
        except ValueError:
            emitted = b""
        if emitted is not None and len(emitted) != fields.BUNDLE_BYTES:
            raise InvalidIR(f"bytes must spell {fields.BUNDLE_BYTES} bytes in hexadecimal")


@irdl_op_definition
class RawBundleOp(StreamEntry):
    """`isa.bundle bytes = "a410..."`: any 64 bytes, valid or not."""

    name = "isa.bundle"
    encoding = prop_def(StringAttr, prop_name="bytes")


class BundleOp(StreamEntry, ABC):
    OPCODE: ClassVar[Opcode]

    encoding = opt_prop_def(StringAttr, prop_name="bytes")

    @classmethod
    @cache
    def _storages(cls) -> dict[str, _Storage]:
        return {name: _storage(field.kind) for name, field in cls.OPCODE.format.fields.items()}

    @classmethod
    def of(cls, values: Mapping[str, Any], location: LocationAttr | None = None) -> Self:
        storages = cls._storages()
        properties = {name: storages[name].wrap(value) for name, value in values.items() if value}
        return cls.create(properties=properties, location=location)

    @staticmethod
    def from_bytes(bundle: bytes, opcode: Opcode | None, location: LocationAttr) -> StreamEntry:
        """Without its `bytes`. One that no op can spell stays raw."""
        if opcode is not None:
            values = {name: value for name, value in vars(decode(bundle, opcode)).items() if value}
            del values["opcode"]
            with suppress(Error):
                if encode(opcode, values) == bundle:
                    return BUNDLE_OPS[opcode].of(values, location)
        return RawBundleOp.create(properties={"bytes": StringAttr(bundle.hex())}, location=location)

    def field_values(self) -> dict[str, Any]:
        storages = self._storages()
        return {n: storages[n].unwrap(attr) for n, attr in self.properties.items() if n in storages}

    def encode(self) -> bytes:
        return encode(self.OPCODE, self.field_values())

    def verify_(self) -> None:
        super().verify_()
        try:
            encoded = self.encode()
        except Error as error:
            raise InvalidIR(error.message, error.code) from None
        if self.emitted() not in (None, encoded):
            raise InvalidIR(
                f"the bytes of {self.name} disagree with its fields; remove them to have them "
                "emitted again, or keep them alone in an isa.bundle"
            )

    @classmethod
    def parse_setting(cls, parser: Parser, name: str) -> Attribute:
        field = cls.OPCODE.format.fields.get(name)
        if field is None:
            return super().parse_setting(parser, name)
        parser.parse_punctuation("=")
        return cls._storages()[name].wrap(_parse_field(parser, field.kind))

    def print_setting(self, printer: Printer, name: str) -> None:
        field = self.OPCODE.format.fields.get(name)
        if field is None or isinstance(field.kind, fields.Text):
            super().print_setting(printer, name)
        else:
            value = self._storages()[name].unwrap(self.properties[name])
            printer.print_string(f"{name} = {field.kind.show(value)}")


def _define(opcode: Opcode) -> type[BundleOp]:
    members: dict[str, Any] = {
        "__doc__": opcode.summary,
        "__module__": __name__,
        "__annotations__": {"OPCODE": ClassVar[Opcode]},
        "name": f"isa.{opcode.name}",
        "OPCODE": opcode,
    }
    for name, field in opcode.format.fields.items():
        members[name] = opt_prop_def(_storage(field.kind).kind)
    class_name = f"{opcode.name.title().replace('_', '')}Op"
    return irdl_op_definition(type(class_name, (BundleOp,), members))


BUNDLE_OPS = {opcode: _define(opcode) for opcode in INSTRUCTION_SET.opcodes}
