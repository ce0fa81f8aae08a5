"""convert-stablehlo-to-linalg: each function of StableHLO as one of `linalg`, `tensor` and `scf`.

xDSL has no such dialect, so the ops are unregistered ones in their generic form. Calls are inlined.
Unsigned types become signless, and an argument or a result says in `neuron.host` what it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import callee_of, name_of, note_host_types
from neuron_mlir.dialects.neuron.ops import is_private
from neuron_mlir.parsing.linalg import shape_of
from neuron_mlir.parsing.stablehlo import DIALECTS
from neuron_mlir.passes.base import blaming
from neuron_mlir.passes.linalg.building.values import Value, emit, empty, tensor_type, writing
from neuron_mlir.passes.stablehlo import elementwise, ops
from neuron_mlir.passes.stablehlo.attributes import dtype_of, settings_of, unsupported


@dataclass(frozen=True)
class ConvertStablehloToLinalgPass(ModulePass):
    """Turn the public functions of a module of StableHLO into functions of `linalg`."""

    name = "convert-stablehlo-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not any(name_of(each).startswith(DIALECTS) for each in op.walk()):
            return
        functions = [
            each for each in op.ops if isinstance(each, FuncOp) and not each.is_declaration
        ]
        public = [each for each in functions if not is_private(each)] or functions[:1]
        for function, block in [(each, _converted(each)) for each in public]:
            function.body.erase_block(function.body.block, safe_erase=False)
            function.body.add_block(block)
            function.update_function_type()
        for other in [each for each in op.ops if each not in public]:
            if other in functions or name_of(other).startswith(DIALECTS):
                op.body.block.erase_op(other)


def _converted(function: FuncOp) -> Block:
    with blaming(function):
        dtypes = [dtype_of(value.type) for value in function.args]
        block = Block(arg_types=map(tensor_type, map(shape_of, function.args), dtypes))
    for old, new in zip(function.args, block.args, strict=True):
        new.name_hint = old.name_hint
    with writing(block, function.location):
        results = _Converter([function]).region(
            function.body.block, *map(Value, block.args, dtypes)
        )
        emit("func.return", [each.ssa for each in results])
    sides = dtypes, [each.dtype for each in results]
    note_host_types(
        function, *([name if name.startswith("uint") else None for name in s] for s in sides)
    )
    return block


class _Converter:
    def __init__(self, calling: Sequence[FuncOp]) -> None:
        self._calling = calling
        self._values: dict[SSAValue, Value] = {}

    def region(self, block: Block, *arguments: Value) -> list[Value]:
        """Given scalars, it is the body of a reduction, whose tensors are all scalars too."""
        self._values.update(zip(block.args, arguments, strict=True))
        is_in_body = any(not each.is_tensor for each in arguments)
        *inner, last = block.ops
        for op in inner:
            with blaming(op), writing(location=op.location):
                self._values.update(zip(op.results, self._results(op, is_in_body), strict=True))
        return self._operands(last, is_in_body)

    def _operands(self, op: Operation, is_in_body: bool) -> list[Value]:
        values = [self._values[value] for value in op.operands]
        return [x[()] if is_in_body and x.is_tensor else x for x in values]

    def _results(self, op: Operation, is_in_body: bool) -> Sequence[Value]:
        name, operands = name_of(op), self._operands(op, is_in_body)
        kinds = [(shape_of(result), dtype_of(result.type)) for result in op.results]
        if isinstance(op, CallOp) or name == "stablehlo.composite":
            callee = callee_of(op, op.properties.get("decomposition"))
            if callee in self._calling or callee.is_declaration:
                raise unsupported(
                    f"a call of @{callee.sym_name.data}, which has no body or calls itself"
                )
            return _Converter([*self._calling, callee]).region(callee.body.block, *operands)
        if name not in elementwise.OPS and name not in ops.OPS:
            raise unsupported(name)
        if kinds and not any(prod(shape) for shape, _ in kinds):
            return [empty(*kind) for kind in kinds]
        regions = [partial(self.region, region.block) for region in op.regions]
        try:
            if name in elementwise.OPS:
                made: Value | Sequence[Value] = elementwise.OPS[name](*operands)
            else:
                first = kinds[0] if kinds else ((), "")
                made = ops.OPS[name](
                    ops.Op(*first, settings_of(op), regions, _combiner(op)), *operands
                )
        except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as reason:
            raise InvalidIR(
                f"the operands or attributes of this {name} do not suit it: {reason!r}"
            ) from None
        results = [made] if isinstance(made, Value) else made
        if [(each.shape, each.dtype) for each in results] != kinds:
            raise InvalidIR(f"this {name} does not give the types that it says", "shape-mismatch")
        return results


def _combiner(op: Operation) -> str:
    block = op.regions[-1].first_block if op.regions else None
    match list(block.ops) if block else []:
        case [end] if block and list(end.operands) == list(block.args[1:]):
            return "set"
        case [only, end] if (
            block
            and set(only.operands) == set(block.args)
            and list(end.operands) == list(only.results)
        ):
            return name_of(only)
    return ""
