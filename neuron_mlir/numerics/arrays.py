"""Host arrays: their NKI types, and `.npy` and `.npz` files."""

import io
import sys
import tokenize
import zipfile
from collections.abc import Mapping
from math import prod
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error
from neuron_mlir.files import read_bytes, write_bytes
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.casts import Bits, numpy_dtype
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.sources import SourceLine

Array = NDArray[Any]

_NARROWER = {"float64": DType.float32, "int64": DType.int32, "uint64": DType.uint32}
HOST_TYPES = (*_NARROWER, *(dtype.value for dtype in DType if "int" in dtype))
"""What an array may be outside a program that holds it in 32 bits, or without its sign."""
_E5M2, _HEADER_START = b"{'descr': '<f1'", 32
_PACKED = {dtype for dtype in DType if dtype.kind is Kind.PACKED}


def dtype_of(spec: Any) -> DType:
    """The NKI type that an NKI type, its name or a NumPy type stands for."""
    if isinstance(spec, DType):
        return spec
    try:
        name = spec if isinstance(spec, str) else _name_of(np.dtype(spec))
    except (TypeError, ValueError):
        name = repr(spec).removeprefix("torch.")
    try:
        return DType(name)
    except ValueError:
        advice = f"convert it to {_NARROWER[name]}" if name in _NARROWER else "use an nl dtype"
        shown = "None" if spec is None else name
        raise Error(f"{shown} is not a dtype of this hardware; {advice}", "bad-dtype") from None


def _name_of(dtype: np.dtype[Any]) -> str:
    """No public package defines the packed types, so a record of one field can stand for one."""
    if dtype.names and len(dtype.names) == 1 and dtype.names[0] in _PACKED:
        return dtype.names[0] if dtype[0] == numpy_dtype(DType(dtype.names[0])) else dtype.name
    return dtype.name


def as_dtype(array: Array, dtype: DType) -> Array | None:
    """`array` in the NumPy type that carries `dtype`, or None if it holds something else."""
    wanted = numpy_dtype(dtype)
    # A .npy file forgets types that NumPy does not define, such as bfloat16, and keeps the bytes.
    is_anonymous = array.dtype.type is np.void and array.dtype.names is None
    if is_anonymous and array.itemsize == wanted.itemsize and wanted.isbuiltin != 1:
        return array.view(wanted)
    if dtype in _PACKED and _name_of(array.dtype) == dtype:
        return array.view(wanted)
    return array.astype(wanted, copy=False) if array.dtype.name == wanted.name else None


def narrowed(array: Array, dtype: DType, host: str) -> Array | None:
    """An array of the `host` type, or of its twin with or without a sign, as `dtype`.

    Raises OverflowError, with the first integer that does not fit.
    """
    wanted = numpy_dtype(dtype)
    if array.dtype.name.removeprefix("u") != host.removeprefix("u"):
        return None
    if dtype.is_integer and array.itemsize > dtype.size:
        limits = np.iinfo(wanted)
        if (beyond := array[(array < limits.min) | (array > limits.max)]).size:
            raise OverflowError(beyond[0])
    with np.errstate(over="ignore"):
        return array.astype(wanted)


def to_host(bits: Bits, dtype: DType) -> Array:
    return np.asarray(bits != 0) if dtype is DType.bool_ else bits.view(numpy_dtype(dtype))


def read_npy(data: bytes) -> Array:
    """Its header may claim any size, so that is checked before NumPy allocates it."""
    # NumPy writes float8_e5m2, and no other type, as a one-byte float that it cannot read back.
    if _E5M2 in (start := data[:_HEADER_START]):
        bits = read_npy(start.replace(_E5M2, _E5M2.replace(b"<f1", b"|u1")) + data[_HEADER_START:])
        return bits.view(numpy_dtype(DType.float8_e5m2))
    stream = io.BytesIO(data)
    major, _ = np.lib.format.read_magic(stream)
    read_header = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    try:
        shape, _, dtype = read_header(stream)
        if prod(shape) * dtype.itemsize > len(data):
            raise ValueError("an array is shorter than its header says")
        array: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (SyntaxError, tokenize.TokenError, TypeError, IndexError, OverflowError) as reason:
        raise ValueError(f"an array has a malformed header: {reason}") from None
    return array


def _unpacked(data: bytes) -> dict[str, Array]:
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return {"": read_npy(data)}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        Limit.unpacked_bytes.require(
            sum(i.file_size for i in archive.infolist()), "this unpacks to"
        )
        return {
            name.removesuffix(".npy"): read_npy(archive.read(name)) for name in archive.namelist()
        }


def load_arrays(path: str | PathLike[str]) -> dict[str, Array]:
    """The arrays of a `.npz` file by name, or that of a `.npy` file under the name ''."""
    try:
        arrays = _unpacked(read_bytes(path))
    except Error as error:
        raise error.at((SourceLine(str(path)),)) from None
    except MemoryError:
        raise
    except Exception:  # each of zipfile's decompressors fails in its own way
        arrays = {}
    if not arrays:
        where = (SourceLine(str(path)),)
        raise Error("this is not a .npy or .npz file of numeric arrays", "bad-array-file", where)
    return arrays


def save_arrays(path: str | PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write a `.npz` file or, for one array, a `.npy` file if `path` asks for it."""
    # Types that NumPy does not define go as plain bytes, or np.load may refuse the file.
    plain = {
        name: array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
        for name, array in arrays.items()
    }
    packed = io.BytesIO()
    if not str(path).endswith(".npy"):
        with zipfile.ZipFile(packed, "w") as archive:
            for name, array in plain.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array)
    elif len(plain) == 1:
        np.save(packed, next(iter(plain.values())))
    else:
        where = (SourceLine(str(path)),)
        raise Error(f"a .npy file holds one array, not {len(plain)}; use .npz", "file", where)
    write_bytes(path, packed.getvalue())


def show_array(name: str, array: Array, threshold: int = 1000) -> list[str]:
    """A heading and the values, abridged beyond `threshold` elements."""
    values = array if array.dtype.isbuiltin == 1 else array.astype(np.float32)
    text = np.array2string(
        values,
        max_line_width=sys.maxsize if threshold == sys.maxsize else 100,
        threshold=threshold,
        separator=", ",
        formatter={"float_kind": "{:g}".format, "int": str},
    )
    return [f"{name}: {array.dtype.name}{list(array.shape)}", *filter(None, text.splitlines())]
