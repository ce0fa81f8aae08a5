"""xDSL's parser, taught the rest of MLIR's locations, constants and op syntax."""

import re
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    AnyFloat,
    ArrayAttr,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FusedLoc,
    LocationAttr,
    NoneAttr,
    i1,
)
from xdsl.ir import Operation
from xdsl.parser import AttrParser, Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from neuron_mlir.dialects.neuron.locations import line_location

_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*(?=loc\()", re.MULTILINE)
_BLOB = re.compile(r'<"0x((?:[0-9A-Fa-f]{2})*+)">')
_HAS_SYNTAX = re.compile(
    r"linalg\.(?!yield|index)|memref\.(copy|cast|global)$|arith\.(ext|trunc)f$"
    r"|math\.is(nan|inf|finite)$"
)


class UpstreamParser(Parser):
    class _TensorLiteralElement(AttrParser._TensorLiteralElement):
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """MLIR prints an infinity as its bits, which xDSL would take for a whole number."""
            if isinstance(type, AnyFloat) and self.span.text.startswith("0x"):
                bits = self.to_int(parser).to_bytes(type.compile_time_size, "little")
                return next(type.iter_unpack(bits))
            return super().to_type(parser, type)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        """MLIR packs a long list of booleans eight to a byte."""
        start = self.pos
        if type is None and (blob := _BLOB.match(self.lexer.input.content, start)):
            self._resume_from(blob.end())
            self.parse_punctuation(":", " in dense attribute")
            found, packed = self._parse_dense_literal_type(), bytes.fromhex(blob[1])
            if found.element_type == i1 and len(packed) == -(-found.element_count() // 8):
                bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
                data = BytesAttr((bits[: found.element_count()] * 0xFF).tobytes())
                return DenseIntOrFPElementsAttr(found, data)
            self._resume_from(start)
        return super().parse_dense_int_or_fp_elements_attr(type)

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
        if not _HAS_SYNTAX.match(name):
            return super()._get_op_by_name(name)
        reader: type[Operation] = import_module(f"{__package__}.syntax").reader_of(name, self.ctx)
        return reader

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
