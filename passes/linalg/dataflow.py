"""What a function computes: a term for each result, and for each argument that it writes.

Memrefs are followed as values. Each is a view of an allocation, which holds one term at a time.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    TensorType,
    UnknownLoc,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.casts import Bits, bits_dtype, from_float, integer_dtype, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, reshaped
from neuron_mlir.parsing.linalg import STRUCTURED, element_type, integers_in, shape_of
from neuron_mlir.parsing.literals import is_stock_parser_corrected
from neuron_mlir.passes.linalg import reductions, scalars, structured, terms
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.structured import blaming
from neuron_mlir.passes.linalg.terms import Argument, Constant, Table, Term, along

_BLOB_HEADER = 4  # bytes: a resource starts with its alignment


class Outputs(NamedTuple):
    arguments: list[Argument]
    results: list[Term]
    updates: dict[Argument, Term]


class _Place(NamedTuple):
    allocation: SSAValue
    view: View


def outputs_of(function: FuncOp) -> Outputs:
    return _Reader(function).read()


def _static(value: SSAValue) -> View:
    """The layout of a value by itself. That of a memref's type is of no concern here."""
    if min(shape := shape_of(value), default=1) < 1:
        raise unsupported(f"{value.type}; each size must be static and at least 1")
    view = View.dense(scalars.held_as(element_type(value)), shape)
    Limit.tensor_bytes.require(view.size * view.dtype.size, f"the bytes of {value.type} number")
    return view


def _in_hbm(value: SSAValue) -> View:
    """An argument or a result has to be of the type that it says."""
    scalars.dtype_of(element_type(value))
    return _static(value)


class _Reader:
    def __init__(self, function: FuncOp) -> None:
        self._function, beside = function, function.parent.ops if function.parent else ()
        self._globals = [op for op in beside if name_of(op) == "memref.global"]
        """Some are unregistered, and so unknown to xDSL's symbol table."""
        self._terms: dict[SSAValue, Term] = {}
        """Of each tensor and scalar, and what each allocation holds now."""
        self._places: dict[SSAValue, _Place] = {}

    def read(self) -> Outputs:
        with blaming(function := self._function):
            if len(function.body.blocks) != 1:
                raise unsupported("a function of several blocks")
            views = [_in_hbm(value) for value in function.args]
        arguments = [Argument(v.shape, i, dtype=v.dtype) for i, v in enumerate(views)]
        for value, argument in zip(function.args, arguments, strict=True):
            self._define(value, terms.whole(argument, function.location))
        initial, results = dict(self._terms), []
        for op in function.body.block.ops:
            with blaming(op):
                if isinstance(op, ReturnOp):
                    results = [self._term(v).at(op.location) for v in op.operands if _in_hbm(v)]
                else:
                    self._follow(op)
        updates = {
            argument: self._terms[value]
            for value, argument in zip(function.args, arguments, strict=True)
            if self._terms[value] is not initial[value]
        }
        return Outputs(arguments, results, updates)

    def _follow(self, op: Operation) -> None:
        dialect, _, kind = (name := name_of(op)).partition(".")
        if dialect == "linalg" and kind in STRUCTURED:
            outputs = structured.evaluate(op, self._term)
            self._assign(op, outputs)
        elif handler := _HANDLERS.get(name):
            if (term := handler(self, op)) is not None:
                self._define(op.results[0], term.at(op.location))
        else:
            scalars.require_supported(op)
            shape, operands = shape_of(op.results[0]), map(self._term, op.operands)
            spread = [term if term.shape else term.through((), shape) for term in operands]
            self._define(op.results[0], scalars.evaluate(op, spread))

    def _term(self, value: SSAValue) -> Term:
        if value in self._places:
            allocation, view = self._places[value]
            return terms.read(self._terms[allocation], view)
        if value not in self._terms:
            raise InvalidIR("this uses a value before its definition")
        return self._terms[value]

    def _define(self, value: SSAValue, term: Term) -> None:
        if isinstance(value.type, TensorType | MemRefType) and (
            _static(value) != View.dense(term.dtype, term.shape)
        ):
            raise InvalidIR(f"this gives {term.dtype}{list(term.shape)}, not a {value.type}")
        self._terms[value] = term
        if isinstance(value.type, MemRefType):
            self._places[value] = _Place(value, _static(value))

    def _assign(self, op: Operation, outputs: list[tuple[SSAValue, Term]]) -> None:
        tensors = [term for output, term in outputs if output not in self._places]
        if len(tensors) != len(op.results):
            raise InvalidIR(f"{name_of(op)} needs a result for each output that is a tensor")
        for result, term in zip(op.results, tensors, strict=True):
            self._define(result, term)
        for output, term in outputs:
            if output in self._places:
                allocation, view = self._places[output]
                self._terms[allocation] = terms.updated(self._terms[allocation], view, term)

    def _undefined(self, op: Operation) -> Term:
        view = _static(op.results[0])
        return Term(Constant(0, is_defined=False, dtype=view.dtype), (), view.shape, op.location)

    def _constant(self, op: Operation) -> Term:
        value = op.properties["value"]
        if isinstance(value, FloatAttr | IntegerAttr):
            return scalars.scalar_constant(op, value)
        return _dense(op, value)

    def _global(self, op: Operation) -> Term:
        symbol: Any = op.properties["name"]
        name = symbol.root_reference
        found = next((g for g in self._globals if g.properties.get("sym_name") == name), None)
        if found is None or "constant" not in found.properties:
            raise unsupported(f"{symbol}, which is not a constant memref.global")
        return _dense(op, found.properties["initial_value"])

    def _reshape(self, op: Operation) -> Term | None:
        source, result = op.operands[0], _static(op.results[0])
        if prod(self._shape(source)) != result.size:
            raise InvalidIR(f"{name_of(op)} cannot change the number of elements")
        if source not in self._places:
            return terms.viewed(self._term(source), result)
        return self._alias(op, reshaped(self._places[source].view, result.shape))

    def _cast(self, op: Operation) -> Term | None:
        """Only the types differ, and the result's may say less."""
        if (source := op.operands[0]) not in self._places:
            return self._term(source)
        return self._alias(op, self._places[source].view)

    def _slice(self, op: Operation) -> Term | None:
        source, shape = op.operands[0], _static(op.results[0]).shape
        if source in self._places:
            return self._alias(op, _box(op, self._places[source].view, shape, 1))
        return terms.read(self._term(source), _box(op, _static(source), shape, 1))

    def _shape(self, value: SSAValue) -> Shape:
        return self._places[value].view.shape if value in self._places else self._term(value).shape

    def _alias(self, op: Operation, view: View | None) -> Term | None:
        if view is None or view.shape != _static(op.results[0]).shape:
            raise InvalidIR(f"{name_of(op)} cannot give a {op.results[0].type} without copying")
        self._places[op.results[0]] = _Place(self._places[op.operands[0]].allocation, view)
        return None

    def _insert(self, op: Operation) -> Term:
        piece, target = map(self._term, op.operands[:2])
        view = _box(op, _static(op.operands[1]), piece.shape, 2)
        return terms.viewed(terms.updated(target, view, piece), _static(op.results[0]))

    def _concat(self, op: Operation) -> Term:
        joined, whole, start = self._undefined(op), _static(op.results[0]), 0
        axis = _number(op, "dim", len(whole.shape))
        for piece in map(self._term, op.operands):
            view = whole._replace(offset=start * whole.strides[axis], shape=piece.shape)
            joined, start = terms.updated(joined, view, piece), start + piece.shape[axis]
        return joined

    def _pad(self, op: Operation) -> Term:
        source, whole = self._term(op.operands[0]), _static(op.results[0])
        low, *_ = padding = integers_in(op, "static_low"), integers_in(op, "static_high")
        *inner, last = op.regions[0].block.ops
        if len(op.operands) > 1 or min(sum(padding, ()), default=0) < 0:
            raise unsupported("padding of a dynamic or negative size")
        if any(argument.uses for argument in op.regions[0].block.args):
            raise unsupported("padding whose value depends on its place")
        for each in inner:
            self._follow(each)
        start = sum(n * stride for n, stride in zip(low, whole.strides, strict=True))
        base = self._term(last.operands[0]).through((), whole.shape)
        return terms.updated(base, whole._replace(offset=start, shape=source.shape), source)

    def _extract(self, op: Operation) -> Term:
        source, *indices = map(self._term, op.operands)
        place = [index.constant for index in indices]
        if not all(i in range(n) for i, n in zip(place, source.shape, strict=True)):
            raise unsupported(f"{name_of(op)} other than at constant indices within the tensor")
        return source.through(tuple(along(None, 0, int(i or 0)) for i in place), ())

    def _splat(self, op: Operation) -> Term:
        return self._term(op.operands[0]).through((), _static(op.results[0]).shape)

    def _copy(self, op: Operation) -> None:
        source, target = op.operands
        if _static(source) != _static(target):
            raise InvalidIR("a copy needs one shape and element type", "shape-mismatch")
        self._assign(op, [(target, self._term(source).at(op.location))])

    def _softmax(self, op: Operation) -> None:
        if len(op.operands) != 2 or _static(op.operands[0]) != _static(op.operands[1]):
            raise InvalidIR("a softmax has an input and an output of one type", "shape-mismatch")
        if not (x := self._term(op.operands[0]).at(op.location)).dtype.is_float:
            raise unsupported(f"a softmax of {x.dtype}")
        result = reductions.softmax(x, _number(op, "dimension", len(x.shape)))
        self._assign(op, [(op.operands[1], result)])

    def _ignore(self, op: Operation) -> None:
        pass


def _number(op: Operation, name: str, rank: int) -> int:
    found = op.properties.get(name)
    if not isinstance(found, IntegerAttr) or not 0 <= found.value.data < rank:
        raise InvalidIR(f"the {name} of {name_of(op)} must be one of its {rank} axes", "bad-axis")
    return found.value.data


def _box(op: Operation, whole: View, shape: Shape, operands: int) -> View:
    """The part of `whole` that a slice names, in `shape`, which may leave out sizes of 1."""
    if len(op.operands) > operands:
        raise unsupported(f"{name_of(op)} with a dynamic offset, size or stride")
    lists = [integers_in(op, f"static_{name}") for name in ("offsets", "sizes", "strides")]
    if {len(each) for each in lists} != {len(whole.shape)}:
        raise InvalidIR(f"{name_of(op)} needs an offset, a size and a stride for each dimension")
    dims, shift = [], 0
    for start, count, step, (size, stride) in zip(*lists, whole.dims, strict=True):
        if count < 1 or not (0 <= start < size and 0 <= start + (count - 1) * step < size):
            raise InvalidIR(f"{name_of(op)} leaves a dimension of {size}", "out-of-bounds")
        dims.append((count, step * stride))
        shift += start * stride
    box = whole.with_dims(dims, shift)
    if box.size != prod(shape) or (view := reshaped(box, shape)) is None:
        raise InvalidIR(f"{name_of(op)} names {list(box.shape)} elements, not {list(shape)}")
    return view


def _contents(value: Attribute) -> bytes:
    if isinstance(value, DenseIntOrFPElementsAttr):
        return value.data.data
    if not isinstance(value, DenseResourceAttr):
        raise unsupported(f"a constant given as {value.name}; write it as dense<...>")
    blobs = Builtin.get_interface(OpAsmDialectInterface)
    if not (blob := blobs and blobs.lookup(value.resource_handle.data)):
        raise InvalidIR("the file's dialect_resources do not have the data of this constant")
    try:
        return bytes.fromhex(blob.removeprefix("0x"))[_BLOB_HEADER:]
    except ValueError:
        raise InvalidIR("the data of this constant is not in hexadecimal") from None


def _dense(op: Operation, value: Attribute) -> Term:
    dtype, _, shape, _ = _static(op.results[0])
    is_wide, data = scalars.is_wide(element_type(op.results[0])), _contents(value)
    stored = np.dtype(np.int64) if is_wide else np.dtype(bits_dtype(dtype))
    if len(data) not in (stored.itemsize, prod(shape) * stored.itemsize):
        raise InvalidIR(f"this constant has {len(data)} bytes, unlike {op.results[0].type}")
    bits, bound = np.frombuffer(data, stored), 0
    if is_wide:
        low, high = int(bits.min()), int(bits.max())
        scalars.require_int32(low)
        scalars.require_int32(high)
        bits, bound = bits.astype(bits_dtype(dtype)), max(-low, high)
    bits = np.minimum(bits, 1) if dtype is DType.bool_ else bits
    if dtype.is_float and isinstance(op.location, UnknownLoc) and not is_stock_parser_corrected():
        _require_well_read(bits, dtype)
    term = terms.whole(Table(shape, bits.tobytes(), dtype=dtype, bound=bound), op.location)
    if (bits != bits[0]).any():
        return term
    first = to_float(bits[:1], dtype) if dtype.is_float else bits[:1].view(integer_dtype(dtype))
    return term.filled(first.item(), dtype)


def _require_well_read(bits: Bits, dtype: DType) -> None:
    """An op without a line may be from xDSL's own parser, which takes an infinity for its bits."""
    infinities = from_float(np.array([np.inf, -np.inf], np.float32), dtype)
    misread = from_float(infinities.astype(np.float32), dtype)
    if dtype.size > 1 and (found := bits[np.isin(bits, misread)]).size:
        number, fix = to_float(found, dtype)[0], "use read_module, or give the op a location"
        raise unsupported(f"the constant {number:.0f}, which may be a misread infinity; {fix}")


_HANDLERS: dict[str, Callable[[_Reader, Operation], Term | None]] = {
    "arith.constant": _Reader._constant,
    "linalg.softmax": _Reader._softmax,
    "tensor.empty": _Reader._undefined,
    "tensor.cast": _Reader._cast,
    "tensor.collapse_shape": _Reader._reshape,
    "tensor.expand_shape": _Reader._reshape,
    "tensor.extract_slice": _Reader._slice,
    "tensor.insert_slice": _Reader._insert,
    "tensor.concat": _Reader._concat,
    "tensor.pad": _Reader._pad,
    "tensor.extract": _Reader._extract,
    "tensor.splat": _Reader._splat,
    "memref.alloc": _Reader._undefined,
    "memref.alloca": _Reader._undefined,
    "memref.dealloc": _Reader._ignore,
    "memref.get_global": _Reader._global,
    "memref.cast": _Reader._cast,
    "memref.collapse_shape": _Reader._reshape,
    "memref.expand_shape": _Reader._reshape,
    "memref.subview": _Reader._slice,
    "memref.load": _Reader._extract,
    "memref.copy": _Reader._copy,
}
