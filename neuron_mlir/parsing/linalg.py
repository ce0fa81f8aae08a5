"""What linalg's named ops mean: their indexing maps, and the bodies that their syntax leaves out.

xDSL defines only some of them, so ops are told by name here, and the others stay unregistered.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerType,
    ShapedType,
    i1,
)
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of

CONTRACTIONS = {
    "matmul": "mnk: mk kn mn",
    "matmul_transpose_a": "mnk: km kn mn",
    "matmul_transpose_b": "mnk: mk nk mn",
    "batch_matmul": "bmnk: bmk bkn bmn",
    "batch_matmul_transpose_a": "bmnk: bkm bkn bmn",
    "batch_matmul_transpose_b": "bmnk: bmk bnk bmn",
    "batch_reduce_matmul": "bmnk: bmk bkn mn",
    "mmt4d": "MNKmnk: MKmk NKnk MNmn",
    "matvec": "mk: mk k m",
    "vecmat": "nk: k kn n",
    "batch_matvec": "bmk: bmk bk bm",
    "batch_vecmat": "bnk: bk bkn bn",
    "dot": "k: k k ",
    "contract": ": ",
}
"""The loops, and then those that each operand walks, unless the op has `indexing_maps`."""

_BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori"),
    "sub": ("arith.subf", "arith.subi", None),
    "mul": ("arith.mulf", "arith.muli", "arith.andi"),
    "div": ("arith.divf", "arith.divsi", None),
    "div_unsigned": (None, "arith.divui", None),
    "max": ("arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui"),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui"),
    "powf": ("math.powf", None, None),
}
"""The scalar op for floats, for integers, and for i1."""
_UNARY = {"abs": "math.absf", "negf": "arith.negf"} | {
    name: f"math.{name}"
    for name in ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf")
}
_MOVES = ("copy", "fill", "transpose", "broadcast")
_ARITIES = (
    dict.fromkeys((*_MOVES, *_UNARY, "reciprocal", "square"), 1)
    | dict.fromkeys((*_BINARY, *CONTRACTIONS), 2)
    | {"select": 3}
)
_WINDOWED = re.compile(
    r"conv_(?P<rank>[123])d|(?P<depthwise>depthwise_)?conv_[123]d_(?P<image>[a-z]+)_(?P<filter>[a-z]+)"
    r"|pooling_(?P<pooled>[a-z]+)_(?P<fold>sum|max|min|max_unsigned|min_unsigned)"
)
"""Their names spell out their operands' axes, of which these slide:"""
_SPATIAL = "dhw"


def is_structured(name: str) -> bool:
    dialect, _, kind = name.partition(".")
    is_known = kind in (*_ARITIES, "elementwise", "generic", "map", "reduce")
    return dialect == "linalg" and (is_known or is_windowed(kind))


def is_windowed(kind: str) -> bool:
    return bool(_WINDOWED.fullmatch(kind))


def element_type(value: SSAValue) -> Attribute:
    get: Callable[[], Attribute] = getattr(value.type, "get_element_type", lambda: value.type)
    return get()


def shape_of(value: SSAValue) -> tuple[int, ...]:
    return tuple(value.type.get_shape()) if isinstance(value.type, ShapedType) else ()


def integers_in(op: Operation, name: str) -> tuple[int, ...]:
    if not isinstance(found := op.properties.get(name), DenseArrayBase):
        raise InvalidIR(f"{name_of(op)} needs a list of integers as its {name}")
    return tuple(map(int, found.get_values()))


class Structure(NamedTuple):
    inputs: Sequence[SSAValue]
    outputs: Sequence[SSAValue]
    maps: Sequence[AffineMap]
    """For each input and then each output, from the loops to its indices."""


def structure_of(op: Operation) -> Structure:
    """Of a structured op. The loops that an output's map leaves out are its reductions."""
    kind, operands = name_of(op).removeprefix("linalg."), tuple(op.operands)
    if len(op.regions) != 1 or len(op.regions[0].blocks) != 1 or not op.regions[0].block.last_op:
        raise InvalidIR(f"{name_of(op)} needs a body of one block")
    count = len(operands) - len(op.regions[0].block.ops.last.operands)  # type: ignore[union-attr]
    if not 0 <= count < len(operands):
        raise InvalidIR(f"the body of {name_of(op)} must yield a value for each of its outputs")
    given = op.properties.get("indexing_maps")
    if isinstance(given, ArrayAttr) and all(isinstance(map, AffineMapAttr) for map in given):
        maps = [map.data for map in given]
    elif named := _WINDOWED.fullmatch(kind):
        maps = _sliding_maps(op, named)
    else:
        rank, walks = _default_walks(op, kind, count)
        maps = [AffineMap(rank, 0, tuple(map(AffineExpr.dimension, walk))) for walk in walks]
    if [len(map.results) for map in maps] != [len(shape_of(value)) for value in operands]:
        raise InvalidIR(f"the operands of {name_of(op)} do not have the ranks that it indexes")
    return Structure(operands[:count], operands[count:], maps)


def _sliding_maps(op: Operation, named: re.Match[str]) -> list[AffineMap]:
    """The loops of a window are in capitals."""
    image = named["image"] or named["pooled"] or _SPATIAL[-int(named["rank"]) :]
    slides = [axis for axis in image if axis in _SPATIAL]
    window = [a.upper() if a in slides else a for a in named["filter"] or slides]
    result = (
        image + "m" * ("m" in window)
        if named["depthwise"] or not named["filter"]
        else image.replace("c", "f")
    )
    loops = list(dict.fromkeys((*result, *window, *image)))
    dims = {name: AffineExpr.dimension(number) for number, name in enumerate(loops)}
    steps = (_per_axis(op, name, len(slides)) for name in ("strides", "dilations"))
    slid = {
        a: dims[a] * stride + dims[a.upper()] * gap
        for a, stride, gap in zip(slides, *steps, strict=True)
    }
    walks = [slid.get(a, dims[a]) for a in image], map(dims.get, window), map(dims.get, result)
    return [AffineMap(len(loops), 0, tuple(filter(None, walk))) for walk in walks]


def _per_axis(op: Operation, name: str, count: int) -> Sequence[int]:
    if (given := op.properties.get(name)) is None:
        return [1] * count
    if not isinstance(given, DenseIntOrFPElementsAttr) or len(given) != count:
        raise InvalidIR(f"{name_of(op)} needs {count} integers as its {name}")
    return list(map(int, given.get_values()))


def _default_walks(op: Operation, kind: str, inputs: int) -> tuple[int, list[Sequence[int]]]:
    if kind in CONTRACTIONS:
        loops, walks = CONTRACTIONS[kind].split(": ")
        return len(loops), [list(map(loops.index, walk)) for walk in walks.split(" ")]
    every = range(rank := len(shape_of(op.operands[0 if kind == "reduce" else -1])))
    if kind == "transpose":
        if sorted(order := integers_in(op, "permutation")) != list(every):
            raise InvalidIR(f"{list(order)} is not a permutation of {rank} dimensions")
        return rank, [list(map(order.index, every)), every]
    if kind in ("broadcast", "reduce"):
        kept = [loop for loop in every if loop not in integers_in(op, "dimensions")]
        outputs = len(op.operands) - inputs
        return rank, [kept, every] if kind == "broadcast" else [
            *[every] * inputs,
            *[kept] * outputs,
        ]
    return rank, [every if shape_of(value) else () for value in op.operands]


def implied_body(
    ctx: Context, kind: str, operands: Sequence[SSAValue], settings: Mapping[str, Attribute]
) -> Region:
    """The body of a named op. Raises ValueError if it has none for these operands."""
    block = Block(arg_types=[element_type(value) for value in operands])
    *inputs, output = block.args
    words: dict[str, Any] = {name: getattr(value, "data", "") for name, value in settings.items()}
    if kind == "elementwise":
        kind = str(words.get("kind")).removesuffix("_signed")
    named = _WINDOWED.fullmatch(kind)
    if (2 if named else _ARITIES.get(kind)) != len(inputs):
        raise ValueError(f"there is no {kind} of {len(inputs)} inputs and one output")

    def make(name: str | None, *values: SSAValue) -> SSAValue:
        if name is None:
            raise ValueError(f"there is no {kind} from {inputs[0].type} to {output.type}")
        block.add_op(op := ctx.get_op(name).create(operands=values, result_types=[output.type]))
        return op.results[0]

    def binary(name: str, left: SSAValue, right: SSAValue) -> SSAValue:
        column = 0 if isinstance(left.type, AnyFloat) else 2 if left.type == i1 else 1
        return make(_BINARY[name][column], left, right)

    def cast(value: SSAValue) -> SSAValue:
        name = _cast(
            value.type,
            output.type,
            words.get("cast") == "cast_unsigned" or kind.endswith("unsigned"),
        )
        return value if value.type == output.type else make(name, value)

    if named and named["fold"]:
        result = binary(named["fold"].replace("sum", "add"), output, cast(inputs[0]))
    elif named or kind in CONTRACTIONS:
        result = binary("add", output, binary("mul", cast(inputs[0]), cast(inputs[1])))
    elif kind in _MOVES:
        result = cast(inputs[0])
    elif kind in _BINARY or kind == "square":
        result = binary("mul" if kind == "square" else kind, inputs[0], inputs[-1])
    elif kind == "reciprocal" and isinstance(output.type, AnyFloat):
        block.add_op(one := arith.ConstantOp(FloatAttr(1.0, output.type)))
        result = binary("div", one.result, inputs[0])
    else:
        result = make("arith.select" if kind == "select" else _UNARY.get(kind), *inputs)
    block.add_op(YieldOp(result))
    return Region(block)


def _cast(source: Attribute, target: Attribute, is_unsigned: bool) -> str | None:
    sign = "u" if is_unsigned else "s"
    if isinstance(source, AnyFloat) and isinstance(target, AnyFloat):
        return "arith.extf" if source.bitwidth < target.bitwidth else "arith.truncf"
    if isinstance(source, IntegerType) and isinstance(target, IntegerType):
        return f"arith.ext{sign}i" if source.bitwidth < target.bitwidth else "arith.trunci"
    if isinstance(source, IntegerType) and isinstance(target, AnyFloat):
        return f"arith.{sign}itofp"
    return f"arith.fpto{sign}i" if isinstance(source, AnyFloat) else None
