"""The element types of NKI. Importing this module does not import NumPy."""

from enum import Enum, StrEnum, auto
from typing import Self


class Kind(Enum):
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    PACKED = auto()
    """Four narrow floats in one element. Only data movement and MX instructions take these."""


class DType(StrEnum):
    """An element type. As in the vendor's API, it is also the string that names it."""

    size: int
    kind: Kind
    is_integer: bool
    is_float: bool

    bool_ = "bool", 1, Kind.UNSIGNED
    int8 = "int8", 1, Kind.SIGNED
    uint8 = "uint8", 1, Kind.UNSIGNED
    int16 = "int16", 2, Kind.SIGNED
    uint16 = "uint16", 2, Kind.UNSIGNED
    int32 = "int32", 4, Kind.SIGNED
    uint32 = "uint32", 4, Kind.UNSIGNED
    float8_e3m4 = "float8_e3m4", 1, Kind.FLOAT
    float8_e4m3 = "float8_e4m3", 1, Kind.FLOAT
    float8_e4m3fn = "float8_e4m3fn", 1, Kind.FLOAT
    float8_e5m2 = "float8_e5m2", 1, Kind.FLOAT
    # Outside MX instructions the hardware treats a scale as the byte that holds it.
    float8_e8m0fnu = "float8_e8m0fnu", 1, Kind.UNSIGNED
    bfloat16 = "bfloat16", 2, Kind.FLOAT
    float16 = "float16", 2, Kind.FLOAT
    tfloat32 = "tfloat32", 4, Kind.FLOAT
    float32 = "float32", 4, Kind.FLOAT
    float4_e2m1fn_x4 = "float4_e2m1fn_x4", 2, Kind.PACKED
    float8_e4m3fn_x4 = "float8_e4m3fn_x4", 4, Kind.PACKED
    float8_e5m2_x4 = "float8_e5m2_x4", 4, Kind.PACKED

    def __new__(cls, name: str, size: int = 0, kind: Kind = Kind.FLOAT) -> Self:
        member = str.__new__(cls, name)
        member._value_, member.size, member.kind = name, size, kind
        member.is_integer, member.is_float = (
            kind in (Kind.SIGNED, Kind.UNSIGNED),
            kind is Kind.FLOAT,
        )
        return member

    def __eq__(self, other: object) -> bool:
        """It also equals the type of its name in NumPy, JAX and PyTorch."""
        if isinstance(other, str):
            return str.__eq__(self, other)
        if isinstance(other, type):
            return other.__name__ == self._value_
        is_torch = type(other).__module__ == "torch"
        return str(other) == f"torch.{self._value_}" if is_torch else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def bits(self) -> "DType":
        """The unsigned integer type of the same width."""
        return _UNSIGNED[self.size]


_UNSIGNED = {dtype.size: dtype for dtype in (DType.uint8, DType.uint16, DType.uint32)}

FP8_FORMS = (DType.float8_e4m3, DType.float8_e4m3fn)
"""The two formats that share one hardware type code. A program uses one of them."""
