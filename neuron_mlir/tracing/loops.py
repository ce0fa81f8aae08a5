"""Dynamic loops. The Python of a body runs once, to trace it."""

from collections.abc import Callable, Iterator

from xdsl.ir import Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.tracing.doubts import Doubt
from neuron_mlir.tracing.python_state import Snapshot
from neuron_mlir.tracing.trace import NkiInstruction, Trace, active_trace
from neuron_mlir.tracing.values import RunTimeValue, VirtualRegister


def require_closed(trace: Trace) -> None:
    _require_innermost(trace, None)


def traced_iterations(
    registers: list[VirtualRegister],
    step: int | None,
    trips: int | None = None,
    *,
    body: object = None,
    is_hidden: bool = False,
) -> Iterator[bool]:
    """Yield for the body to be traced: once, unless this trace is to settle a doubt."""
    trace = active_trace()
    where, probe = trace.stack(), trace.probe

    def watch() -> Callable[[LoopOp], Doubt | None]:
        """Call the result after the body. It gives None if that has surely changed nothing."""
        state = Snapshot([*(frame for frame, _ in trace.frames()), body])
        hoisted = set(trace.hoisted)

        def doubt(loop: LoopOp) -> Doubt | None:
            changes = (c for c in state.changes() if _may_matter(c.old, c.new, loop, hoisted))
            unseen = filter(None, ["an iterator" if is_hidden else state.unseen])
            changed = tuple(dict.fromkeys(change.path for change in changes)) or tuple(unseen)
            return (
                Doubt(changed, trips is not None, state, state.can_restore()) if changed else None
            )

        return doubt

    if probe is None or where not in probe.doubted:
        doubt = watch() if probe is None and trips != 1 else None
        loop = open_loop(registers, step)
        yield True
        close_loop(loop)
        if doubt and (found := doubt(loop)):
            earlier = trace.doubts.get(where, found)
            trace.doubts[where] = earlier._replace(
                is_counted=earlier.is_counted and found.is_counted
            )
        return
    most = 1 if probe.guess is None else probe.guess if trips is None else trips
    for number in range(1, most + 1) or [0]:
        doubt = watch() if number == 2 and trips != 2 else None
        probe.iterations[loop := open_loop(registers, step)] = number
        if number:
            yield True
        close_loop(loop)
        if number == trips or (doubt and not doubt(loop)):
            return
        if number > 1 and not probe.can_afford(trace.growth.count, is_counted=trips is not None):
            break
    probe.unfinished.add(where)


def _may_matter(old: object, new: object, loop: LoopOp, hoisted: set[Operation]) -> bool:
    """Not if a view is made again, or an earlier iteration's value gives way, unused, to its like.

    `hoisted` is what loops had made outside themselves before this iteration.
    """
    if isinstance(old, NkiInstruction) and isinstance(new, NkiInstruction):
        return False
    if not (isinstance(old, RunTimeValue) and isinstance(new, RunTimeValue)):
        return True
    if old.form != new.form or any(
        _may_matter(*pair, loop, hoisted) for pair in zip(old.movers, new.movers, strict=True)
    ):
        return True
    if old.definition is new.definition:
        return False
    trace, maker, remaker = active_trace(), old.definition.owner, new.definition.owner
    is_earlier = maker in hoisted or (
        isinstance(maker, Operation) and maker.parent_op() not in (None, *trace.loops)
    )
    is_carried = any(loop.is_ancestor(use.operation) for use in old.definition.uses)
    is_fresh = loop.is_ancestor(remaker) or (remaker in trace.hoisted and remaker not in hoisted)
    return is_carried or not (is_earlier and is_fresh)


def open_loop(registers: list[VirtualRegister], step: int | None) -> LoopOp:
    trace = active_trace()
    if trace.orderings.is_in_order:
        message = "a dynamic loop cannot stand inside nl.no_reorder(), which orders straight code"
        raise Error(f"{message}; put the `with` inside the loop's body", "run-time-value")
    loop = LoopOp.of(trace.location(), [register.as_value() for register in registers], step)
    trace.add(loop)
    trace.loops.append(loop)
    return loop


def close_loop(loop: LoopOp) -> None:
    trace = active_trace()
    _require_innermost(trace, loop)
    trace.add(NextOp.create(location=loop.location))
    trace.loops.pop()


def _require_innermost(trace: Trace, loop: LoopOp | None) -> None:
    if trace.loops and trace.loops[-1] is not loop:
        message = (
            "this dynamic loop is left by break or return, which Python does once, while tracing"
        )
        fix = "make its condition zero instead"
        raise Error(f"{message}; {fix}", "run-time-value", stack_of(trace.loops[-1]))
