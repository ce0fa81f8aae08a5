"""MLIR prints an infinity, and some other floats, as bits. xDSL takes those for a whole number."""

from typing import Any

from xdsl.dialects.builtin import AnyFloat
from xdsl.parser import AttrParser


class TensorLiteralElement(AttrParser._TensorLiteralElement):
    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if not isinstance(type, AnyFloat) or not self.span.text.lstrip("- ").startswith("0x"):
            return super().to_type(parser, type)
        if self.is_negative or self.to_int(parser).bit_length() > type.bitwidth:
            parser.raise_error(f"{self.span.text} is not the bits of any {type}", self.span)
        bits = self.to_int(parser).to_bytes(type.compile_time_size, "little")
        return next(type.iter_unpack(bits))


def is_stock_parser_corrected() -> bool:
    return AttrParser._TensorLiteralElement is TensorLiteralElement


def correct_stock_parser() -> None:
    """A misread number looks like any other, so no pass could put it right afterwards."""
    AttrParser._TensorLiteralElement = TensorLiteralElement  # type: ignore[misc]
