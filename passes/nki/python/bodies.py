"""The statements of one core, op by op."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.collectives import Collective, RankId, RingRank
from neuron_mlir.dialects.instructions.cores import CoreBarrier
from neuron_mlir.dialects.instructions.dma import Dma
from neuron_mlir.dialects.instructions.registers import RegisterLoad, RegisterMove, Sequenced
from neuron_mlir.dialects.neuron import (
    AliasOp,
    AllocOp,
    ConstantOp,
    GetSharedOp,
    IdentityOp,
    IndirectOp,
    LoopOp,
    NextOp,
    OffsetOp,
    Ref,
    RegisterOp,
    ResultOp,
    RowsOp,
    ViewAttr,
    buffer_of,
)
from neuron_mlir.dialects.neuron.aliases import alias_of, storage_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import interface_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.dialects.neuron.patterns import join_tile
from neuron_mlir.passes.base import located
from neuron_mlir.passes.nki.python import text
from neuron_mlir.passes.nki.python.calls import call_of, inexpressible
from neuron_mlir.passes.nki.python.collectives import chain_from, collective_call, rank_query
from neuron_mlir.passes.nki.python.scope import Scope
from neuron_mlir.passes.nki.python.text import INDENT, Code, arguments, wrapped
from neuron_mlir.passes.nki.python.views import Step, dynamic_view, static_view
from neuron_mlir.sources import SourceLine
from neuron_mlir.wire import structure

_HINTS = {Memory.SBUF: "tile", Memory.PSUM: "psum", Memory.HBM: "tensor"}


class Body:
    def __init__(self, scope: Scope, kernel: FuncOp, core: int) -> None:
        self._scope, self._kernel, self._core = scope, kernel, core
        self._values: dict[SSAValue, Code] = {}
        """The expression of each register, result, and offset's count."""
        self._absorbed: set[Operation] = set()
        """The ops that another's statement stands for."""
        self._line: SourceLine | None = None
        self._prints: list[AllocOp] = []
        self._events: defaultdict[int, list[tuple[Operation, Code]]] = defaultdict(list)
        self._waiting: defaultdict[int, list[tuple[Operation, Code]]] = defaultdict(list)
        """By event: the ops so far that have it, and that wait for it, with their variables."""

    def lines(self, indent: str, block: Block | None = None) -> Iterator[str]:
        for op in (block or self._kernel.body.block).ops:
            try:
                lines = [] if op in self._absorbed else list(self._statement(op, indent))
            except (Error, InvalidIR) as error:
                raise located(error, op) from None
            yield from lines

    def _origin(self, op: Operation, indent: str) -> Iterator[str]:
        """A comment wherever the author's line changes."""
        if (stack := stack_of(op)) and stack[0] != self._line:
            self._line = stack[0]
            yield indent + text.comment(f"{PurePath(stack[0].file).name}:{stack[0].line}")

    def _statement(self, op: Operation, indent: str) -> Iterator[str]:
        match op:
            case nki.NkiOp():
                yield from self._origin(op, indent)
                yield from self._ordered(op, list(self._instruction(op, indent)), indent)
            case AllocOp() if not _is_only_printed(op):
                yield from self._origin(op, indent)
                yield from self._allocation(op, indent)
            case ConstantOp() | IdentityOp():
                array = self._scope.constant(op.result)
                yield f"{indent}{self._scope.name(op.result, 'constant')} = " + text.call(
                    "nl.shared_constant", array
                )
            case RegisterOp():
                yield from self._register(op, indent)
            case OffsetOp() if op.result not in self._values:
                yield from self._offset(op, indent)
            case LoopOp():
                yield from self._origin(op, indent)
                yield from self._loop(op, indent)
            case ResultOp():
                self._values[op.result] = self._operand(Ref(op.source, op.view))
            case ReturnOp():
                yield from self._return(op, indent)
            case AllocOp() | AliasOp() | GetSharedOp() | NextOp():
                pass
            case _:
                raise inexpressible(f"{op.name}; it is printed from the nki level only")

    def _allocation(self, op: AllocOp, indent: str) -> Iterator[str]:
        memory, dtype, _ = buffer_of(op.result)
        region = memory.value
        if memory is Memory.HBM:
            is_result = any(isinstance(u.operation, ReturnOp | ResultOp) for u in op.result.uses)
            region = "shared_hbm" if is_result else "private_hbm"
        named: dict[str, object] = {"dtype": dtype, "buffer": Code(f"nl.{region}")}
        name = self._scope.name(op.result, display_name(op.result) or _HINTS[memory])
        is_exchanged = any(isinstance(use.operation, Collective) for use in op.result.uses)
        if op.label or (is_exchanged and memory is Memory.HBM):  # the vendor needs those named
            named["name"] = op.label.data if op.label else str(name)
        if address := manual_address(op.result):
            named["address"] = address
        self._prints += [op] * (op.prefix is not None)
        shape = self._scope.tensor(op.result)[1].shape
        yield from wrapped(f"{name} = nl.ndarray", arguments(shape, **named), indent)

    def _ordered(self, op: nki.NkiOp, call: list[str], indent: str) -> Iterator[str]:
        """The call, then each ordering between it and an earlier one that Python can still name."""
        if not op.orderings:
            yield from call
            return
        name = self._scope.names.fresh("step")
        start = next(n for n, line in enumerate(call) if not line.lstrip().startswith("#"))
        yield from (*call[:start], f"{indent}{name} = {call[start].lstrip()}", *call[start + 1 :])
        event = None if op.event is None else op.event.value.data
        for awaited in integers_of(op.after) if op.after else ():
            self._waiting[awaited].append((op, name))
            for earlier, other in self._events[awaited]:
                if earlier.parent and earlier.parent.is_ancestor(op):
                    yield f"{indent}{name}.depends_on({other})"
        if event is not None:
            self._events[event].append((op, name))
            for earlier, other in self._waiting[event]:
                if earlier.parent is not op.parent:
                    raise inexpressible("a wait for a later loop; run order-instructions first")
                yield f"{indent}{other}.depends_on({name})"

    def _instruction(self, op: nki.NkiOp, indent: str) -> Iterator[str]:
        if isinstance(op, CoreBarrier):
            for tensor in self._scope.exchanged():
                yield from wrapped("nisa.core_barrier", arguments(tensor, (0, 1)), indent)
            return
        if isinstance(op, Collective):
            self._absorbed.update((links := chain_from(op))[1:])
            function, named = collective_call(links, self._operand)
            yield from wrapped(function, text.keywords(named), indent)
            return
        if isinstance(op, RankId | RingRank):
            moved = arguments(dst=self._values[op.registers[0]], src=rank_query(op))
            yield from wrapped("nisa.register_move", moved, indent)
            return
        refs = dict(op.refs())
        target: Any = refs["dst"].buffer.owner if "dst" in refs else None
        if type(target) is AllocOp and target.prefix is not None and _is_only_printed(target):
            shown = arguments(target.prefix.data, self._operand(refs["src"]))
            yield from wrapped("nl.device_print", shown, indent)
            return
        operands = {role: self._operand(ref) for role, ref in refs.items()}
        function, named = call_of(op, operands, [self._values[r] for r in op.registers])
        if isinstance(op, nki.SendRecvOp):
            named |= dict.fromkeys(("send_to_rank", "recv_from_rank"), 1 - self._core)
        if isinstance(op, nki.MatmulSparseOp):
            yield indent + text.comment("The vendor's documented API has no sparse matmul.")
        yield from wrapped(function, text.keywords(named), indent)

    def _operand(self, ref: Ref) -> Code:
        name, buffer = self._scope.tensor(storage_of(ref.buffer))
        is_view = isinstance(ref.pattern, ViewAttr)
        view = ref.pattern.data if is_view else join_tile(ref.tile, buffer)
        steps, alias = [], ref.alias
        if isinstance(alias, IndirectOp | RowsOp):
            index = self._operand(Ref(alias.index, alias.pattern))
            if isinstance(alias, IndirectOp):
                first = static_view(view.with_dims([view.dims[0], (1, 1)]), buffer)
                return text.call(f"{name}{first}.indirect", index, ref.pattern.elements)
            steps.append(Step("vector_offset", index, alias.stride.value.data))
        while isinstance(alias, OffsetOp):
            steps.append(Step("scalar_offset", self._values[alias.result], alias.stride.value.data))
            alias = alias_of(alias.source)
        return Code(
            name + (dynamic_view(view, buffer, steps) if steps else static_view(view, buffer))
        )

    def _register(self, op: RegisterOp, indent: str) -> Iterator[str]:
        first, made = op.next_op, text.call("nisa.register_alloc")
        if _sets(first, op.result):
            if isinstance(first, RegisterLoad) and (offset := _only_offset(first)):
                self._absorbed.add(first)
                self._values[offset.result] = self._operand(first.ref("src"))
                return
            if isinstance(first, RegisterMove) and first.value is not None:
                self._absorbed.add(first)
                made = text.call("nisa.register_alloc", first.value.value.data)
            if isinstance(first, RankId | RingRank):
                self._absorbed.add(first)
                made = rank_query(first)
        self._values[op.result] = name = self._scope.names.fresh(op.result.name_hint or "register")
        yield f"{indent}{name} = {made}"

    def _offset(self, op: OffsetOp, indent: str) -> Iterator[str]:
        """Python reads the register where the view is used, which may be too late."""
        count = self._values[op.register]
        if not (_is_a_rank(op.register) or _is_used_at_once(op, op.register)):
            yield f"{indent}{(copy := self._scope.names.fresh('count'))} = nisa.register_alloc()"
            yield indent + text.call("nisa.register_move", dst=copy, src=count)
            count = copy
        self._values[op.result] = count

    def _loop(self, op: LoopOp, indent: str) -> Iterator[str]:
        if len(op.tests) > 1 or (len(op.operands) == 2) != (op.step is not None):
            raise inexpressible("a loop that is neither counted nor tests one virtual register")
        first, *limit = (self._values[register] for register in op.operands)
        function, index = (self._scope.names.fresh(hint) for hint in ("body", "i"))
        if limit:
            _require_plain_count(op)
            self._values[op.operands[0]] = index
        yield ""
        yield f"{indent}def {function}({index}):"
        lines = list(self.lines(indent + INDENT, op.body.block))
        yield from lines
        if not limit or not lines:
            yield f"{indent}{INDENT}{'pass' if limit else f'return {first}'}"
        yield ""
        if op.step is None:
            yield indent + text.call("nl.while_loop", first, function)
        else:
            yield indent + text.call("nl.fori_loop", first, *limit, function, op.step.value.data)

    def _return(self, op: ReturnOp, indent: str) -> Iterator[str]:
        for alloc in self._prints:
            assert alloc.prefix is not None
            shown = arguments(alloc.prefix.data, self._scope.tensor(alloc.result)[0])
            yield from wrapped("nl.device_print", shown, indent)
        results = [
            self._values.get(value)
            or self._operand(Ref(value, ViewAttr.of(buffer_of(value).whole)))
            for value in op.operands
        ]
        returned = [v.owner.source if isinstance(v.owner, ResultOp) else v for v in op.operands]
        nesting = interface_of(self._kernel, [*self._kernel.args, *returned]).structure
        yield f"{indent}return {text.literal(structure.build(nesting, results))}"


def _is_only_printed(alloc: AllocOp) -> bool:
    """Whether it is the hidden buffer of a `device_print`, which one plain copy fills."""
    if alloc.prefix is None:
        return False
    copy = alloc.result.get_user_of_unique_use()
    if not isinstance(copy, Dma) or copy.adds:
        return False
    dst, src, whole = copy.ref("dst"), copy.ref("src"), buffer_of(alloc.result).whole
    is_whole = dst.buffer is alloc.result and dst.tile.free == whole
    return is_whole and (src.dtype, src.shape) == (whole.dtype, whole.shape)


def _sets(op: Operation | None, register: SSAValue) -> bool:
    return isinstance(op, Sequenced) and op.SETS_REGISTER and op.registers[0] is register


def _is_a_rank(register: SSAValue) -> bool:
    """Whether it holds a rank from its start, and never anything else."""
    first = register.owner.next_op if isinstance(register.owner, Operation) else None
    setters = [use.operation for use in register.uses if _sets(use.operation, register)]
    return setters == [first] and isinstance(first, RankId | RingRank)


def _only_offset(load: RegisterLoad) -> OffsetOp | None:
    """The offset for which alone a register is loaded. Python passes the tile itself for that."""
    register, offset = load.registers[0], load.next_op
    is_for_it = isinstance(offset, OffsetOp) and offset.register is register
    if not (is_for_it and isinstance(offset, OffsetOp) and register.uses.get_length() == 2):
        return None
    return offset if _is_used_at_once(offset, register) else None


def _is_used_at_once(alias: AliasOp, register: SSAValue) -> bool:
    """Whether one op uses it, and nothing before that can change the register or any tile."""
    user, between = alias.result.get_user_of_unique_use(), alias.next_op
    while isinstance(between, AliasOp | RegisterOp | nki.RegisterLoadOp) and between is not user:
        if _sets(between, register):
            return False
        between = between.next_op
    if isinstance(user, AliasOp):
        return between is user and _is_used_at_once(user, register)
    return between is user


def _require_plain_count(loop: LoopOp) -> None:
    """A `fori_loop` keeps its own count, so it cannot be steered, nor tell where it stopped."""
    counter, stop = loop.operands
    if any(_sets(op, counter) or _sets(op, stop) for op in loop.walk()):
        raise inexpressible("a counted loop whose body changes its counter or its limit")
    outside = [u.operation for u in counter.uses if not loop.is_ancestor(u.operation)]
    if len(outside) > 1 or not all(
        _sets(op, counter) and op.parent is loop.parent for op in outside
    ):
        raise inexpressible("a loop whose counter is used outside it, other than to set it once")
