"""Ops on scalars, as terms over all the iterations of the loops around them."""

from xdsl.dialects.builtin import AffineMapAttr, FloatAttr, IntegerAttr, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.base import blaming
from neuron_mlir.passes.linalg import integers, literals, lookups, scalars, terms
from neuron_mlir.passes.linalg.environment import Environment
from neuron_mlir.passes.linalg.operators import I32, both, equal, select
from neuron_mlir.passes.linalg.terms import Term

_AFFINE = {"Add": "addi", "Mul": "muli", "FloorDiv": "floordivsi", "CeilDiv": "ceildivsi"}


class Body:
    def __init__(self, env: Environment, sizes: Shape) -> None:
        self.terms: dict[SSAValue, Term] = {}
        self._env, self._sizes = env, sizes
        self._conditions: list[Term] = []

    def term(self, value: SSAValue) -> Term:
        if value in self.terms:
            return self.terms[value]
        outer = self._env.term(value)
        return outer if outer.shape else outer.spread(self._sizes)

    def run(self, block: Block) -> list[Term]:
        """What it yields."""
        for op in list(block.ops)[:-1]:
            if isinstance(op.location, UnknownLoc) and (parent := op.parent_op()):
                op.location = parent.location
            with blaming(op):
                self.terms.update(zip(op.results, self.evaluate(op), strict=False))
        return list(map(self.term, block.last_op.operands if block.last_op else ()))

    def evaluate(self, op: Operation) -> list[Term]:
        like = terms.constant(0, I32, self._sizes, op.location)
        match name_of(op), op.properties:
            case "arith.constant", {"value": FloatAttr() | IntegerAttr() as value}:
                return [scalars.scalar_constant(op, value).spread(self._sizes)]
            case "arith.constant", _:
                self._env.define(op.results[0], literals.constant(self._env, op))
                return []
            case "linalg.index", {"dim": IntegerAttr() as loop}:
                if not 0 <= (axis := loop.value.data) < len(self._sizes):
                    raise InvalidIR(f"there is no loop {axis} among {len(self._sizes)}")
                return [terms.ramp(axis, like)]
            case "tensor.extract" | "memref.load", _:
                source, places = self._env.term(op.operands[0]), op.operands[1:]
                if len(places) != len(source.shape):
                    raise InvalidIR(f"{name_of(op)} needs an index for each dimension")
                found = [self.term(place).at(op.location) for place in places]
                return [lookups.extracted(source.at(op.location), found, self._sizes)]
            case "affine.apply", {"map": AffineMapAttr() as given}:
                values = list(map(self.term, op.operands))
                return [affine(given.data.results[0], values, given.data.num_dims, like)]
            case "cf.assert", {"msg": StringAttr() as message}:
                fails = equal(self.term(op.operands[0]).at(op.location), 0)
                for condition in self._conditions:
                    fails = both(fails, condition)
                self._env.require(fails, message.data)
                return []
            case "scf.if", _:
                return self._branches(op)
        scalars.require_supported(op)
        return [scalars.evaluate(op, list(map(self.term, op.operands)))]

    def _branches(self, op: Operation) -> list[Term]:
        condition, sides = self.term(op.operands[0]).at(op.location), []
        for region, holds in zip(op.regions, (condition, equal(condition, 0)), strict=True):
            self._conditions.append(holds)
            sides.append(self.run(region.block) if region.blocks else [])
            self._conditions.pop()
        return [select(condition, *pair) for pair in zip(*sides, strict=True)]


def affine(expression: AffineExpr, values: list[Term], dims: int, like: Term) -> Term:
    if isinstance(expression, AffineConstantExpr):
        return like.filled(expression.value, I32)
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return values[expression.position + dims * isinstance(expression, AffineSymExpr)]
    assert isinstance(expression, AffineBinaryOpExpr)
    left, right = (affine(side, values, dims, like) for side in (expression.lhs, expression.rhs))
    if kind := _AFFINE.get(expression.kind.name):
        return integers.OPS[f"arith.{kind}"](left, right)
    whole = integers.OPS["arith.muli"](integers.OPS["arith.floordivsi"](left, right), right)
    return integers.OPS["arith.subi"](left, whole)
