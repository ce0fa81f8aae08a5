"""The ops that make buffers. Every level uses them, as every MLIR dialect uses `memref.alloc`."""

from typing import Self

import numpy as np
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    LocationAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    i8,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.aliases import alias_of, names_of, storage_of
from neuron_mlir.dialects.neuron.attributes import integers, integers_of
from neuron_mlir.dialects.neuron.buffers import (
    Buffer,
    buffer_of,
    buffer_type,
    dense_buffer_of,
    is_plain_hbm,
)
from neuron_mlir.dialects.neuron.canonicalization import BufferPatterns
from neuron_mlir.dialects.neuron.effects import Allocates
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.patterns import ViewAttr
from neuron_mlir.dialects.neuron.settings import SettingsOp
from neuron_mlir.numerics.casts import Bits, bits_dtype, from_float
from neuron_mlir.numerics.views import View

_LONGEST_TEXT = 4096  # bytes of a constant


@irdl_op_definition
class AllocOp(SettingsOp):
    """An uninitialised buffer.

        %t = neuron.alloc name = "scores", address = [0, 512] : memref<128x64xf32, "sbuf">

    `address` is the author's (partition, byte), counting from the first usable byte.
    `base` is the physical (partition, byte) of element 0, which `allocate-memory` decides. Only
    the part of a tile that is accessed takes up room, so its base may lie outside the memory.
    `prefix` marks an HBM buffer that the host prints after the run, under that heading.
    """

    name = "neuron.alloc"
    result = result_def(MemRefType)
    label = opt_prop_def(StringAttr, prop_name="name")
    address = opt_prop_def(DenseArrayBase)
    base = opt_prop_def(DenseArrayBase)
    prefix = opt_prop_def(StringAttr)
    traits = traits_def(Allocates(), BufferPatterns())

    @classmethod
    def of(
        cls,
        buffer: Buffer,
        location: LocationAttr | None = None,
        label: str = "",
        address: tuple[int, ...] | None = None,
    ) -> Self:
        properties: dict[str, Attribute] = {"name": StringAttr(label)} if label else {}
        if address is not None:
            properties["address"] = integers(address)
        types = [buffer_type(buffer)]
        return cls.create(result_types=types, properties=properties, location=location)

    def verify_(self) -> None:
        buffer = dense_buffer_of(self.results[0])
        for pair in (self.address, self.base):
            if pair is not None and (len(pair) != 2 or buffer.memory is Memory.HBM):
                message = "an address is a (partition, byte) pair in SBUF or PSUM"
                raise InvalidIR(message, "bad-address")
        if self.prefix is not None and buffer.memory is not Memory.HBM:
            raise InvalidIR("the host prints only buffers in HBM", "wrong-memory")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = cls.parse_settings(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = [parser.parse_type()]
        return cls.create(result_types=types, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


def allocation_of(buffer: SSAValue) -> AllocOp | None:
    owner = buffer.owner
    if type(owner) is AllocOp:
        return owner
    return None if (alias := alias_of(buffer)) is None else allocation_of(alias.source)


def manual_address(buffer: SSAValue) -> tuple[int, ...] | None:
    alloc = allocation_of(buffer)
    return None if alloc is None or alloc.address is None else integers_of(alloc.address)


def is_seen_elsewhere(buffer: SSAValue) -> bool:
    """Whether its bytes may have another name: a tile at its address, a print, or a subview."""
    if (alloc := allocation_of(buffer)) is not None:
        return not alloc.properties.keys().isdisjoint(("address", "base", "prefix"))
    owner = storage_of(buffer).owner
    if isinstance(owner, Block):
        return may_be_any(buffer)
    return owner.dialect_name() != AllocOp.dialect_name()


def may_be_any(buffer: SSAValue) -> bool:
    """Whether a branch, a loop or a caller chooses it. Those of a public function are distinct."""
    *_, storage = names_of(buffer)
    if not isinstance(owner := storage.owner, Block):
        return owner.dialect_name() != "neuron" and not owner.name.startswith("memref.alloc")
    function = owner.parent_op()
    return not (isinstance(function, FuncOp) and is_plain_hbm(storage.type)) or is_private(function)


def is_private(function: FuncOp) -> bool:
    return function.sym_visibility is not None and function.sym_visibility.data == "private"


@irdl_op_definition
class IdentityOp(IRDLOperation):
    """The identity matrix, as a constant in HBM.

    %i = neuron.identity : memref<128x128xbf16, "hbm">
    """

    name = "neuron.identity"
    result = result_def(MemRefType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($result)"

    def verify_(self) -> None:
        memory, _, shape = dense_buffer_of(self.result)
        if memory is not Memory.HBM or len(shape) != 2 or shape[0] != shape[1]:
            raise InvalidIR(f"an identity is a square matrix in HBM, not {self.result.type}")


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A buffer in HBM that starts with these bytes: row-major, little-endian, in hexadecimal.

        %c = neuron.constant "0000803f00000040" : memref<2xf32, "hbm">
        %ones = neuron.constant splat "0000803f" : memref<4096x4096xf32, "hbm">

    A `splat` gives one element, which stands for them all. A large one holds its bytes as a dense
    attribute, which is text only in print.
    """

    name = "neuron.constant"
    value = prop_def(base(StringAttr) | base(DenseIntOrFPElementsAttr))
    splat = opt_prop_def(UnitAttr)
    result = result_def(MemRefType)
    traits = traits_def(Allocates())

    @classmethod
    def of(cls, buffer: Buffer, contents: bytes, location: LocationAttr | None = None) -> Self:
        size, properties = buffer.dtype.size, dict[str, Attribute]()
        if len(contents) > size and contents.startswith(memoryview(contents)[size:]):
            contents, properties["splat"] = contents[:size], UnitAttr()
        if len(contents) > _LONGEST_TEXT:
            properties["value"] = DenseIntOrFPElementsAttr(
                TensorType(i8, [len(contents)]), BytesAttr(contents)
            )
        else:
            properties["value"] = StringAttr(contents.hex())
        return cls.create(
            result_types=[buffer_type(buffer)], properties=properties, location=location
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = (
            {"splat": UnitAttr()} if parser.parse_optional_keyword("splat") else {}
        )
        properties["value"], attributes = (
            StringAttr(parser.parse_str_literal()),
            parser.parse_optional_attr_dict(),
        )
        parser.parse_punctuation(":")
        return cls.create(
            result_types=[parser.parse_type()], properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        text = self.value if isinstance(self.value, StringAttr) else StringAttr(self.contents.hex())
        printer.print_string(" splat " if self.splat else " ")
        printer.print_attribute(text)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @property
    def contents(self) -> bytes:
        if isinstance(self.value, DenseIntOrFPElementsAttr):
            return self.value.data.data
        try:
            return bytes.fromhex(self.value.data)
        except ValueError:
            raise InvalidIR("a constant is written as pairs of hexadecimal digits") from None

    def verify_(self) -> None:
        buffer = dense_buffer_of(self.result)
        if buffer.memory is not Memory.HBM:
            raise InvalidIR(f"a constant is in HBM, not {buffer.memory.name}", "wrong-memory")
        size = buffer.dtype.size if self.splat else buffer.partition_bytes
        if (given := len(self.contents)) != size:
            whole = "an element of " * bool(self.splat) + str(self.result.type)
            raise InvalidIR(f"{whole} holds {size} bytes, not {given}")


def initial_bits(buffer: SSAValue) -> Bits | None:
    """What a buffer holds before the kernel runs, if the program brings that with it."""
    if isinstance(buffer.owner, ConstantOp):
        _, dtype, shape = buffer_of(buffer)
        bits = np.frombuffer(buffer.owner.contents, bits_dtype(dtype))
        return np.broadcast_to(bits[0], shape) if buffer.owner.splat else bits.reshape(shape)
    if isinstance(buffer.owner, IdentityOp):
        _, dtype, shape = buffer_of(buffer)
        return from_float(np.eye(shape[0], dtype=np.float32), dtype)
    return None


@irdl_op_definition
class ResultOp(IRDLOperation):
    """A view of an HBM buffer, for a kernel that returns one reshaped or sliced.

    %r = neuron.result %out<f32, 0, [64, 2], [2, 1]>
    """

    name = "neuron.result"
    source = operand_def(MemRefType)
    view = prop_def(ViewAttr)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    @classmethod
    def of(cls, source: SSAValue, view: View, location: LocationAttr | None = None) -> Self:
        return cls.create(
            operands=[source],
            result_types=[buffer_type(Buffer(Memory.HBM, view.dtype, view.shape))],
            properties={"view": ViewAttr.of(view)},
            location=location,
        )

    def verify_(self) -> None:
        view, source = self.view.data, buffer_of(self.source)
        self.view.tile_in(source)
        if buffer_of(self.result) != Buffer(source.memory, view.dtype, view.shape):
            raise InvalidIR("a result is a view of an HBM buffer, and has that view's type")
        if not all(isinstance(use.operation, ReturnOp) for use in self.result.uses):
            raise InvalidIR("only func.return may use a neuron.result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = syntax.resolve_buffer(parser, parser.parse_unresolved_operand())
        op = cls.of(source, syntax.parse_pattern(parser, source, [ViewAttr]).data)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        syntax.print_pattern(printer, self.source, self.view, [ViewAttr])
        printer.print_op_attributes(self.attributes)
