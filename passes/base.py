"""What the passes share: finding their work, saying what must run first, and editing a block."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, OpResult, SSAValues
from xdsl.passes import ModulePass

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import LEVELS, bir
from neuron_mlir.dialects.neuron import AllocOp, Buffer, LoopOp, NextOp, Ref, TileAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import arch_of, is_ours, kernels_of, require_interface
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import in_order

_T = TypeVar("_T")
_Op = TypeVar("_Op", bound=Operation)

HIDING = ("scf.", "affine.", "memref.", "func.call")
"""Ops behind which a pass would miss instructions or accesses."""

_NO_RESULTS = SSAValues[OpResult]()

Step = bir.BirOp | LoopOp | NextOp


@dataclass(frozen=True)
class KernelPass(ModulePass):
    """A pass that works on each kernel by itself and leaves other functions alone."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for kernel in kernels_of(op):
            require_interface(kernel)
            self.run(kernel, arch)

    @abstractmethod
    def run(self, kernel: FuncOp, arch: Arch) -> None: ...

    def ops_of(self, kernel: FuncOp, level: str, kind: type[_Op]) -> list[_Op]:
        """The kernel's ops of one level. Ops of a later level have no more need of this pass."""
        ops = in_order(kernel.body.block)
        present: set[type[Operation]] = set(map(type, ops))
        if any(kind.name.startswith(HIDING) for kind in present):
            op = next(op for op in ops if op.name.startswith(HIDING))
            raise self.not_ready(op, "is not folded away", "convert-upstream-to-nki")
        for op in (
            ops if any(kind is not ReturnOp and not is_ours(kind) for kind in present) else ()
        ):
            if op.regions and not is_ours(op) and any(map(is_ours, op.walk())):
                raise error_at(op, f"instructions cannot be nested in {op.name}", "unsupported")
        earlier = LEVELS[: LEVELS.index(level)]
        if unready := {other for other in present if other.name.partition(".")[0] in earlier}:
            op = next(op for op in ops if type(op) in unready)
            dialect = op.dialect_name()
            conversion = f"convert-{dialect}-to-{LEVELS[LEVELS.index(dialect) + 1]}"
            article = "an" if level[0] in "in" else "a"
            raise self.not_ready(op, f"is not {article} {level} op", conversion)
        wanted = {other for other in present if issubclass(other, kind)}
        return cast(list[_Op], [op for op in ops if type(op) in wanted] if wanted else [])

    def steps_of(self, kernel: FuncOp) -> list[Step]:
        """The `bir` ops, and between them the start and the end of each loop."""
        return self.ops_of(kernel, "bir", cast(type[Step], Step))

    def not_ready(self, op: Operation, problem: str, missing_pass: str) -> Error:
        message = f"{op.name} {problem}; run {missing_pass} before {self.name}"
        return error_at(op, message, "pass-order")


def located(error: Error | InvalidIR, op: Operation) -> Error:
    """The error, at the source line of `op`."""
    if isinstance(error, InvalidIR):
        return error_at(op, str(error), error.code)
    return error.at(stack_of(op))


@contextmanager
def blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except (Error, InvalidIR) as error:
        raise located(error, op) from None


def insert_before(anchor: Operation, ops: Iterable[Operation]) -> None:
    assert anchor.parent is not None
    for op in ops:
        anchor.parent.insert_op_before(op, anchor)


def reorder(
    old: Sequence[Operation],
    new: Sequence[Operation],
) -> None:
    """Give consecutive ops another order. Those that come next anyway are not moved."""
    place, done = 0, set[Operation]()
    for op in new:
        while old[place] in done:
            place += 1
        if op is not old[place]:
            op.detach()
            insert_before(old[place], [op])
        done.add(op)


def replace(old: Operation, new: Iterable[Operation]) -> None:
    """Replace an op whose results are unused, several times faster than a pattern rewriter."""
    block = old.parent
    assert block is not None
    for op in new:
        block.insert_op_before(op, old)
    block.detach_op(old).erase()
    old.results = _NO_RESULTS  # a cycle, which only the paused collector would free


def consumed(items: list[_T]) -> Iterator[_T]:
    """Empty a list from the front, so that the memory of each item can serve what is made next."""
    items.reverse()
    while items:
        yield items.pop()


def new_buffer(before: Operation, buffer: Buffer, name: str) -> Ref:
    """Allocate a buffer for the compiler's own use, just ahead of the op that needs it."""
    alloc = AllocOp.of(buffer, before.location)
    alloc.result.name_hint = name
    insert_before(before, [alloc])
    return Ref(alloc.result, TileAttr.from_view(buffer.whole, buffer))


def segments(steps: Iterable[Step]) -> Iterator[tuple[list[bir.BirOp], LoopOp | NextOp | None]]:
    """Each stretch of straight-line code, and the start or end of a loop that follows it."""
    ops: list[bir.BirOp] = []
    for step in steps:
        if type(step) is LoopOp or type(step) is NextOp:
            yield ops, step
            ops = []
        else:
            ops.append(cast(bir.BirOp, step))
    yield ops, None
