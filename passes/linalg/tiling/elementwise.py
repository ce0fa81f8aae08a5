"""A window of an element-wise node, from the same window of its operands."""

from dataclasses import replace
from itertools import permutations

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg import terms
from neuron_mlir.passes.linalg.terms import Apply, Constant, Reduce, Special, Term
from neuron_mlir.passes.linalg.tiling.demands import Context, Demand, Rule, demand
from neuron_mlir.passes.linalg.tiling.instructions import Builder, Stage, low_bits
from neuron_mlir.passes.linalg.tiling.regions import Regions
from neuron_mlir.passes.linalg.tiling.windows import Window

_SHORT = (DType.bfloat16, DType.float16)
_MOVES = (Special.cast, Special.bitcast, Special.select)
_NO_BIAS = Constant(-0.0, dtype=DType.float32)
"""The Scalar engine always adds a bias, and the default of 0 would turn -0 into 0."""
_KEEPS_SIGN_OF_ZERO = {Activation[name] for name in ("sqrt", "rsqrt", "sin", "tanh", "erf")}


def applied(context: Context, node: Apply, window: Window) -> Rule:
    b, regions = context.b, context.plan.regions
    if rounding := _rounding_as_it_writes(node, regions):
        node, window = rounding, window.of(node.operands[0].index)
    node = replace(
        node, operands=tuple(_as_read(node, side, window, regions) for side in node.operands)
    )
    if first := _first_stage(node, window, regions):
        return _in_two_stages(b, node, first, window)
    if node.function is Activation.exp and (
        sides := _less_column(node.operands[0], window, regions)
    ):
        return _shifted_exponential(b, node, *sides)
    return _applied(b, node, window)


def _is_only_for_this(operand: Term, regions: Regions) -> bool:
    return regions.uses[operand.node] == 1 and regions.is_inline(operand.node)


def _rounding_as_it_writes(node: Apply, regions: Regions) -> Apply | None:
    """For a cast to a short float, the op before it with that dtype."""
    inner = (operand := node.operands[0]).node
    if (
        node.function is not Special.cast
        or node.dtype not in _SHORT
        or not isinstance(inner, Apply)
    ):
        return None
    is_plain = inner.dtype is DType.float32 and inner.function not in _MOVES
    return (
        replace(inner, dtype=node.dtype)
        if is_plain and _is_only_for_this(operand, regions)
        else None
    )


def _as_read(node: Apply, operand: Term, window: Window, regions: Regions) -> Term:
    """The engines widen a short float as they read it, except as the scalar of a partition."""
    if node.function in (*_MOVES, AluOp.power) or _is_scalar(node, operand, window):
        return operand
    sources = terms.operands_if(Special.cast, operand) if regions.is_inline(operand.node) else []
    is_widened = sources and operand.dtype is DType.float32 and sources[0].dtype in _SHORT
    return sources[0] if is_widened else operand


def _less_column(operand: Term, window: Window, regions: Regions) -> list[Demand]:
    """A tile and a column, if the operand is their difference."""
    sides = (
        terms.operands_if(AluOp.subtract, operand) if _is_only_for_this(operand, regions) else []
    )
    if (
        not sides
        or {operand.dtype, sides[1].dtype} != {DType.float32}
        or sides[1].constant is not None
    ):
        return []
    is_column = [window.dims_moving(side.axes) <= {0} for side in sides]
    return (
        [demand(sides[0], window), demand(sides[1], window.keeping([0, None]))]
        if is_column == [False, True]
        else []
    )


def _shifted_exponential(b: Builder, node: Apply, data: Demand, shift: Demand) -> Rule:
    tile, column = (yield data), (yield shift)
    return b.activation(Activation.exp, node.dtype, tile, b.negated(column))


def is_beyond_float(node: Apply | Reduce) -> bool:
    """Whether it is integer arithmetic that float32 would round."""
    is_arithmetic = node.function in (AluOp.add, AluOp.subtract, AluOp.multiply)
    return is_arithmetic and node.dtype is DType.int32 and node.magnitude > terms.EXACT_IN_FLOAT


def _is_immediate(node: Apply, operand: Term) -> bool:
    """The constant of a shift can only be its count."""
    is_shift = node.function in (AluOp.left_shift, AluOp.right_shift)
    return operand.constant is not None and (not is_shift or operand is node.operands[1])


def _is_scalar(node: Apply, operand: Term, window: Window) -> bool:
    is_column = operand.dtype is DType.float32 and window.dims_moving(operand.axes) <= {0}
    return is_column or _is_immediate(node, operand)


def _first_stage(node: Apply, window: Window, regions: Regions) -> Term | None:
    """An operand that nobody else needs, and that the node's instruction can compute on its way."""
    for operand, other in permutations(node.operands, 2):
        inner, second = operand.node, node.function
        if not (isinstance(inner, Apply) and _is_only_for_this(operand, regions)):
            continue
        if not (isinstance(first := inner.function, AluOp) and isinstance(second, AluOp)):
            continue
        if second.is_bitvec:
            fits = first.is_bitvec and _is_immediate(node, other)
        else:
            fits = inner.dtype is DType.float32 and AluOp.power not in (first, second)
            fits &= all(side.dtype.size < 4 or side.dtype.is_float for side in inner.operands)
        scalars = sum(_is_scalar(inner, side, window.of(operand.index)) for side in inner.operands)
        if fits and scalars == 1 and operand.axes == node.varies:
            return operand
    return None


def _in_two_stages(b: Builder, node: Apply, first: Term, window: Window) -> Rule:
    inner = first.node
    assert isinstance(inner, Apply)
    within, other = window.of(first.index), node.operands[node.operands[0] is first]
    scalar, data = sorted(inner.operands, key=lambda side: not _is_scalar(inner, side, within))
    tile, stages = (yield demand(data, within)), []
    for step, side, seen in ((inner, scalar, within), (node, other, window)):
        assert isinstance(step.function, AluOp)
        value = (yield demand(side, seen)) if side.constant is None else side.constant
        stages.append(Stage(step.function, value, side is step.operands[0]))
    return b.staged(node.dtype, tile, *stages)


def _applied(b: Builder, node: Apply, window: Window) -> Rule:
    function, dtype = node.function, node.dtype
    if isinstance(function, AluOp):
        may_be_inline = function is not AluOp.power and not is_beyond_float(node)
        sides: list[Ref | float] = []
        for operand in node.operands:
            if may_be_inline and operand.constant is not None and _is_immediate(node, operand):
                sides.append(operand.constant)
                may_be_inline = False
            else:
                sides.append((yield demand(operand, window)))
        return b.binary(function, dtype, *sides)
    tiles = []
    for operand in node.operands:
        tiles.append((yield demand(operand, window)))
    if isinstance(function, Activation):
        bias = None
        if function in _KEEPS_SIGN_OF_ZERO:
            bias = yield Demand(_NO_BIAS, Window((window.shape[0], 1), ()))
        return b.activation(function, dtype, tiles[0], bias)
    if function is Special.reciprocal:
        return b.make(nki.ReciprocalOp, dtype, window.shape, data=tiles[0])
    if function is Special.select:
        return b.select(*tiles)
    return b.copy(tiles[0], dtype) if function is Special.cast else low_bits(tiles[0], dtype)
