"""One walk over a kernel that runs what is known before the kernel does, and emits the rest."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from itertools import count
from typing import Any, cast

from xdsl.dialects import affine, arith, func, scf
from xdsl.dialects.builtin import IntegerAttr, LocationAttr, MemRefType
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.traits import IsTerminator

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import AliasOp, Instruction, LoopOp, ResultOp, integer
from neuron_mlir.dialects.neuron.aliases import IndexedOp
from neuron_mlir.dialects.neuron.attributes import integers, integers_of
from neuron_mlir.dialects.neuron.buffers import is_plain_hbm
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.kernels import is_ours
from neuron_mlir.dialects.neuron.locations import (
    iteration_location,
    location_of,
    stack_at,
    stack_of,
)
from neuron_mlir.dialects.neuron.ops import is_private
from neuron_mlir.limits import Limit
from neuron_mlir.passes.upstream.builder import Builder, unsupported
from neuron_mlir.passes.upstream.integers import Integers, Number, Scaled, width_of
from neuron_mlir.passes.upstream.memrefs import access_memory
from neuron_mlir.passes.upstream.windows import Window
from neuron_mlir.sources import Stack

Value = Number | Window | SSAValue
Scope = dict[SSAValue, Value]

_MOST_CALLS = 64
_STEERING = ("scf", "affine", "memref")


class Evaluator:
    def __init__(self, functions: Mapping[str, func.FuncOp], block: Block) -> None:
        self._functions, self._builder = functions, Builder(block)
        self._integers = Integers(self._builder)
        self._callers: Stack = ()
        self._iterations: list[str] = []
        self._events: dict[int, int] = {}
        self._fresh_events = count()
        self._spent, self._most = 0, Limit.instructions.most

    def kernel(self, body: Block) -> None:
        results = self._run(body, map(_held, self._builder.block.args), {})
        assert body.last_op is not None
        self._builder.location = body.last_op.location
        self._builder.add(func.ReturnOp(*map(self._returned, results, body.last_op.operand_types)))

    def _returned(self, value: Value, type: Attribute) -> SSAValue:
        if isinstance(value, Window) and not value.is_whole:
            return self._builder.add(ResultOp.of(*value)).result
        return self._as_operand(value, type)

    def _run(self, block: Block, arguments: Iterable[Value], scope: Scope) -> list[Value]:
        """What the block yields."""
        scope.update(zip(block.args, arguments, strict=True))
        outer = self._builder.location
        for op in block.ops:  # each iteration has orderings of its own
            if isinstance(op, Instruction) and op.event is not None:
                self._events[op.event.value.data] = next(self._fresh_events)
        for op in block.ops:
            operands = [scope[value] for value in op.operands]
            if op.dialect_name() in _STEERING:
                self._require_numbers(op, operands)
            if op.next_op is None and op.has_trait(IsTerminator):
                self._builder.location = outer
                return operands
            self._builder.location = self._location_of(op)
            try:
                scope.update(zip(op.results, self._evaluate(op, operands, scope), strict=True))
            except (Error, InvalidIR) as fault:
                error = Error(str(fault), fault.code) if isinstance(fault, InvalidIR) else fault
                raise error.at(stack_at(self._location_of(op))) from None
        return []

    def _require_numbers(self, op: Operation, operands: list[Value]) -> None:
        for value in operands:
            if isinstance(value, OpResult) and width_of(value.type):
                error = unsupported(f"an integer from {value.op.name} as an operand of {op.name}")
                raise error.at(stack_at(self._location_of(op)))

    def _location_of(self, op: Operation) -> LocationAttr:
        location = location_of(stack_of(op) + self._callers) if self._callers else op.location
        values = ", ".join(filter(None, self._iterations))
        return iteration_location(location, values) if values else location

    def _evaluate(self, op: Operation, operands: list[Any], scope: Scope) -> Sequence[Value]:
        match op:
            case Instruction():
                self._instruction(op, operands)
                return []
            case scf.ForOp():
                start, stop, step, *carried = operands
                return self._counted(op.body.block, start, stop, step, carried, scope)
            case affine.ForOp():
                first, last = len(op.lowerBoundOperands), len(operands) - len(op.inits)
                start = self._extreme("maxsi", op.lowerBoundMap.data, operands[:first])
                stop = self._extreme("minsi", op.upperBoundMap.data, operands[first:last])
                return self._counted(
                    op.body.block, start, stop, op.step.value.data, operands[last:], scope
                )
            case scf.WhileOp():
                return self._while(op, operands, scope)
            case scf.IfOp():
                return self._if(op, operands[0], scope)
            case LoopOp():
                with self._builder.loop(operands, None if op.step is None else op.step.value.data):
                    self._run(op.body.block, [], scope)
                return []
            case func.CallOp():
                return self._call(op, operands)
            case affine.ApplyOp() | affine.MinOp():
                return [self._extreme("minsi", op.map.data, operands)]
            case arith.SelectOp() if isinstance(operands[0], int):
                return [operands[1 if operands[0] else 2]]
            case arith.SelectOp() if isinstance(operands[1], Window):
                raise unsupported("a choice between buffers at run time; branch with scf.if")
            case AliasOp() | ResultOp():
                return [self._view_of_ours(op, operands)]
        is_integral = all(isinstance(each, int | Scaled) for each in operands)
        is_integral &= len(op.results) == 1 and width_of(op.results[0].type) > 0
        is_arithmetic = is_integral and op.dialect_name() == "arith"
        if is_arithmetic and (number := self._integers.of(op, operands)) is not None:
            return [number]
        found = access_memory(op, operands, self._builder)
        return self._clone(op, scope) if found is None else found

    def _extreme(self, name: str, map: AffineMap, operands: Sequence[Number]) -> Number:
        return reduce(partial(self._integers.apply, name), self._integers.evaluate(map, operands))

    def _instruction(self, op: Instruction, operands: list[Any]) -> None:
        self._spend(1)
        parts, refs = op.parts(), op.refs()
        for (role, ref), window in zip(refs, operands, strict=False):
            parts[role] = window.locate(ref.pattern)
        parts["registers"] = Registers(operands[len(refs) :])
        if op.event is not None:
            parts["event"] = integer(self._events[op.event.value.data])
        if op.after is not None:
            parts["after"] = integers(tuple(self._events.get(n, -1) for n in integers_of(op.after)))
        new = self._builder.add(type(op).of(**parts))
        new.attributes.update(op.attributes)
        if not all(window.is_whole for window in operands[: len(refs)]):
            new.verify_()

    def _view_of_ours(self, op: AliasOp | ResultOp, operands: list[Any]) -> Value:
        window, properties = operands[0], dict(op.properties)
        if isinstance(op, ResultOp):
            located_view = window.locate(op.view)
            return self._builder.add(
                ResultOp.of(located_view.buffer, located_view.pattern.data)
            ).result
        by = operands[1]
        if isinstance(op, IndexedOp):
            if not window.is_whole:
                raise unsupported(f"{op.name} of a subview; apply it to the whole buffer")
            by, properties["pattern"] = by.locate(op.pattern)
        return Window(
            self._builder.add(op.of(None, window.buffer, by, **properties)).result, window.view
        )

    def _clone(self, op: Operation, scope: Scope) -> list[Value]:
        """An op that we do not know stays, for a later pass of the user's."""
        inside = list(op.walk())
        if any(map(is_ours, inside[1:])):
            raise unsupported(f"instructions nested in {op.name}")
        used = {value for each in inside for value in each.operands if value in scope}
        new = op.clone({value: self._as_operand(scope[value], value.type) for value in used})
        return list(map(_held, self._builder.add(new).results))

    def _as_operand(self, value: Value, type: Attribute) -> SSAValue:
        if isinstance(value, int):
            return self._builder.add(arith.ConstantOp(IntegerAttr(value, cast(Any, type)))).result
        if isinstance(value, Window) and value.is_whole:
            return value.buffer
        if not isinstance(value, SSAValue):
            what = "a subview" if isinstance(value, Window) else "an integer of run time"
            raise unsupported(f"{what} as an operand of this op")
        return value

    def _spend(self, amount: int) -> None:
        self._spent += amount
        if self._spent > self._most:
            raise Limit.instructions.exceeded(
                "unrolled, this takes more instructions and iterations"
            )

    def _call(self, op: func.CallOp, arguments: list[Value]) -> list[Value]:
        callee = self._functions.get(op.callee.string_value())
        if callee is None or len(callee.body.blocks) != 1:
            raise unsupported(f"a call of {op.callee}, whose body is not one block of this module")
        if len(outer := self._callers) >= _MOST_CALLS:
            raise Error(
                f"calls are nested more than {_MOST_CALLS} deep here", "limit", stack_of(op)
            )
        if not is_private(callee):
            given = zip(arguments, callee.function_type.inputs, strict=True)
            whole = [w.buffer for w, type in given if isinstance(w, Window) and is_plain_hbm(type)]
            if len(set(whole)) < len(whole):
                raise unsupported("one buffer as two arguments of a function that is not private")
        self._spend(1)
        self._callers = stack_of(op) + outer
        try:
            return self._run(callee.body.block, arguments, {})
        finally:
            self._callers = outer

    def _counted(
        self,
        body: Block,
        start: Number,
        stop: Number,
        step: Number,
        carried: list[Value],
        scope: Scope,
    ) -> list[Value]:
        if not isinstance(step, int) or step < 1:
            raise unsupported("a loop whose step is not a positive constant")
        if isinstance(start, int) and isinstance(stop, int):
            self._spend(max(0, -((start - stop) // step)))
            name = body.args[0].name_hint
            for index in range(start, stop, step):
                self._iterations.append(f"{name} = {index}" if name else "")
                try:
                    carried = self._run(body, [index, *carried], scope)
                finally:
                    self._iterations.pop()
            return carried
        variables, bounds = self._variables(carried), list(map(self._integers.copy, (start, stop)))
        with self._builder.loop(bounds, step):
            counter = Scaled(bounds[0], is_natural=isinstance(start, int) and start >= 0)
            self._assign(variables, self._run(body, [counter, *variables], scope))
        return variables

    def _while(self, op: scf.WhileOp, carried: list[Value], scope: Scope) -> list[Value]:
        """It unrolls for as long as its condition is a constant."""
        before, after = op.before_region.block, op.after_region.block
        while isinstance((tested := self._run(before, carried, scope))[0], int):
            if not tested[0]:
                return tested[1:]
            self._spend(1)
            carried = self._run(after, tested[1:], scope)
        test, *variables = self._variables(tested)
        assert isinstance(test, Scaled)
        with self._builder.loop([test.register]):
            self._assign(
                [test, *variables], self._run(before, self._run(after, variables, scope), scope)
            )
        return variables

    def _if(self, op: scf.IfOp, test: Number, scope: Scope) -> Sequence[Value]:
        """At run time, each branch is a loop that runs once or not at all."""
        if isinstance(test, int):
            blocks = (op.true_region if test else op.false_region).blocks
            return self._run(blocks[0], [], scope) if blocks else []
        results = self._variables([0] * len(op.results))
        for region in op.regions:
            for block in region.blocks:
                is_else = region is op.false_region
                pending = self._integers.copy(
                    self._integers.apply("xori", test, 1) if is_else else test
                )
                with self._builder.loop([pending]):
                    self._assign(results, self._run(block, [], scope))
                    self._integers.move(pending, 0)
        return results

    def _variables(self, values: Sequence[Value]) -> list[Value]:
        """For what a dynamic loop carries: each number in a register of its own."""
        return [
            Scaled(self._integers.copy(v)) if isinstance(v, int | Scaled) else v for v in values
        ]

    def _assign(self, variables: Sequence[Value], values: Sequence[Value]) -> None:
        changes = [(old, new) for old, new in zip(variables, values, strict=True) if old != new]
        # One may be computed from another, so all are read before any is written.
        news = [new for _, new in changes]
        for (old, _), new in zip(
            changes, self._variables(news) if len(news) > 1 else news, strict=True
        ):
            if not (isinstance(old, Scaled) and isinstance(new, int | Scaled)):
                raise unsupported(
                    "a value other than an integer that depends on a run-time condition"
                )
            self._integers.move(old.register, new)


def _held(value: SSAValue) -> Value:
    return Window.whole(value) if isinstance(value.type, MemRefType) else value
