"""xDSL's parser, taught the rest of MLIR's locations, constants and op syntax."""

import re
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FusedLoc,
    LocationAttr,
    NoneAttr,
    TensorType,
    i1,
)
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from neuron_mlir.dialects.neuron.locations import line_location
from neuron_mlir.parsing.literals import TensorLiteralElement
from neuron_mlir.parsing.stablehlo import DIALECTS

_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*(?=loc\()", re.MULTILINE)
_BLOB = re.compile(r'<"0x((?:[0-9A-Fa-f]{2})*+)">')
_ONE_ELEMENT = re.compile(r'<\s*(?:[-+.\w]++|\([^)>]*\)|"0x\w{2,32}")\s*>')
_MOST_REPEATS = 1 << 16  # up to here a splat has all its elements, as xDSL's own passes expect
_HAS_SYNTAX = re.compile(
    r"linalg\.(?!yield|index)|memref\.(copy|cast|global)$|arith\.((ext|trunc|rem)f|index_castui)$"
    r"|math\.(is(nan|inf|finite)|erfc)$|tensor\.(gather|scatter|generate)$"
)


class UpstreamParser(Parser):
    _TensorLiteralElement = TensorLiteralElement

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        start = self.pos
        for parse in (self._parse_large_splat, self._parse_packed_booleans):
            if (elements := parse(type)) is not None:
                return elements
            self._resume_from(start)
        return super().parse_dense_int_or_fp_elements_attr(type)

    def _parse_large_splat(self, type: Any) -> DenseIntOrFPElementsAttr | None:
        """It keeps its one element, which xDSL would repeat. It prints as it was written."""
        if not (literal := _ONE_ELEMENT.match(self.lexer.input.content, self.pos)):
            return None
        type = self._parse_type_after(literal, type)
        if type.element_count() <= _MOST_REPEATS:
            return None
        end = self.pos
        self._resume_from(literal.start())
        one = super().parse_dense_int_or_fp_elements_attr(TensorType(type.element_type, [1]))
        self._resume_from(end)
        return DenseIntOrFPElementsAttr(type, one.data)

    def _parse_packed_booleans(self, type: Any) -> DenseIntOrFPElementsAttr | None:
        """MLIR packs a long list of booleans eight to a byte."""
        if not (blob := _BLOB.match(self.lexer.input.content, self.pos)):
            return None
        type, packed = self._parse_type_after(blob, type), bytes.fromhex(blob[1])
        if type.element_type != i1 or len(packed) != -(-type.element_count() // 8):
            return None
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        data = BytesAttr((bits[: type.element_count()] * 0xFF).tobytes())
        return DenseIntOrFPElementsAttr(type, data)

    def _parse_type_after(self, literal: re.Match[str], known: Any) -> Any:
        self._resume_from(literal.end())
        if known is not None:
            return known
        self.parse_punctuation(":", " in dense attribute")
        return self._parse_dense_literal_type()

    @cached_property
    def _resource_keys(self) -> dict[tuple[str, str], str]:
        return {}

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        """xDSL renames a key that an earlier file has used, but anew each time that it meets it."""
        key = dialect_name, self.parse_identifier(context_msg=" for resource handle")
        if key not in self._resource_keys:
            self._resource_keys[key] = interface.declare_resource(key[1])
        return self._resource_keys[key]

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if not (_HAS_SYNTAX.match(name) or name.startswith(DIALECTS)):
            return super()._get_op_by_name(name)
        reader: type[Operation] = import_module(f"{__package__}.syntax").reader_of(name, self.ctx)
        return reader

    def _parse_dialect_type_or_attribute_body(self, attr_name: str, *rest: Any) -> Any:
        allowed = self.ctx.allow_unregistered
        self.ctx.allow_unregistered |= attr_name.startswith(DIALECTS)
        try:
            return super()._parse_dialect_type_or_attribute_body(attr_name, *rest)
        finally:
            self.ctx.allow_unregistered = allowed

    @cached_property
    def _location_aliases(self) -> dict[str, int | LocationAttr | None]:
        """MLIR defines them after their uses. Each is its place in the text until it is read."""
        return {m[1]: m.end() for m in _LOCATION_ALIAS.finditer(self.lexer.input.content)}

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text in self._location_aliases:
            return self._parse_location_alias()
        if self.parse_optional_keyword("fused"):
            if self.parse_optional_punctuation("<"):
                self.parse_attribute()
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(ArrayAttr(parts), NoneAttr())
        file = self.parse_optional_str_literal()
        if file is None or not self.parse_optional_punctuation(":"):
            if file is not None:
                self._resume_from(token.span.start)
            return super()._parse_location()
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0
        if self.parse_optional_keyword("to"):  # a range, of which xDSL can hold only the start
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return line_location(file, line, column)

    def _parse_location_alias(self) -> LocationAttr:
        token = self._consume_token()
        known = self._location_aliases[token.text]
        if isinstance(known, int):
            self._location_aliases[token.text], back = None, self.pos
            self._resume_from(known)
            known = self._location_aliases[token.text] = self.parse_optional_location()
            self._resume_from(back)
        if known is None:
            self.raise_error(f"the location {token.text} contains itself", token.span)
        return known
