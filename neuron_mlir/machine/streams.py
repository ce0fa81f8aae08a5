"""Streams decoded for execution: each bundle's instruction, waits and updates."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import unsupported
from neuron_mlir.machine.registers import dynamic_fields
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import bundles, decode, split_events
from neuron_mlir.wire.descriptors import Indirect, MxIndirect
from neuron_mlir.wire.enums import ClearMode, UpdateMode, WaitMode
from neuron_mlir.wire.image import CoreImage, Image
from neuron_mlir.wire.opcode import Decoded
from neuron_mlir.wire.validation import Validator

_Comparison = Callable[[int, int], bool]
_Change = Callable[[int, int], int]

_COMPARISONS: dict[int, tuple[str, _Comparison]] = {
    WaitMode.eq: ("==", operator.eq),
    WaitMode.lt: ("<", operator.lt),
    WaitMode.le: ("<=", operator.le),
    WaitMode.gt: (">", operator.gt),
    WaitMode.ge: (">=", operator.ge),
}
_CHANGES_BY_NAME: dict[str, _Change] = {
    "increment": lambda count, _: count + 1,
    "decrement": lambda count, _: count - 1,
    "add": operator.add,
    "subtract": operator.sub,
    "write": lambda _, value: value,
}
# Posting at completion is one of the times at which an on-read update may come.
_CHANGES: dict[int, _Change] = {
    UpdateMode[name + when]: change
    for name, change in _CHANGES_BY_NAME.items()
    for when in ("", "_on_read")
}


class Wait(NamedTuple):
    semaphore: int
    value: int
    symbol: str
    holds: _Comparison


class Update(NamedTuple):
    semaphore: int
    value: int
    change: _Change = operator.add


class Step(NamedTuple):
    operation: bytes
    """The bundle without its events. Steps that repeat share it and their instruction."""
    instruction: Decoded
    dynamic: tuple[str, ...] | None
    """Its fields whose addresses are in registers. None if it has no indirect operand either."""
    waits: tuple[Wait, ...]
    updates: tuple[Update, ...]
    landing: tuple[Update, ...] = ()
    """A collective's updates, which it posts when it lands rather than as the bundle ends."""


def decode_stream(image: Image, program: CoreImage, engine: EngineType) -> list[Step]:
    """Validate and decode every bundle of one engine."""
    return list(steps_of(image, program, engine))


def steps_of(
    image: Image, program: CoreImage, engine: EngineType, most_shared: int | None = None
) -> Iterator[Step]:
    """One at a time. A caller that drops them can bound how many instructions are remembered."""
    seen: dict[bytes, tuple[bytes, Decoded, tuple[str, ...] | None]] = {}
    stream = list(bundles(program.streams[engine]))
    validator = Validator(known := image.instruction_set, engine, image.arch.generation)
    verdicts = validator.stream_violations(stream)
    index = 0
    try:
        for index, (bundle, broken) in enumerate(zip(stream, verdicts, strict=True)):
            validator.check(bundle, broken)
            if len(seen) == most_shared:
                seen.clear()
            events, operation = split_events(bundle)
            if operation not in seen:
                seen[operation] = operation, (i := known.decode(operation)), _dynamic(i)
            operation, i, dynamic = seen[operation]
            if not i.opcode.has_header:
                i = decode(operation, known.opcode_at(stream, index) or i.opcode)
            waits = _wait(events.wait_mode, events.wait_idx, events.semaphore_value)
            updates = _update(events.update_mode, events.update_idx, events.semaphore_value)
            if i.opcode is opcodes.EVENT_SEMAPHORE:
                waits += _wait(i.ext_wait_mode, i.ext_wait_idx, i.ext_wait_value)
                updates += _update(i.ext_update_mode, i.ext_update_idx, i.ext_update_value)
            posts = ((), updates) if i.opcode in opcodes.COLLECTIVE_TRIGGERS else (updates, ())
            yield Step(operation, i, dynamic, waits, *posts)
    except Error as error:
        raise at_bundle(error, program, engine, index) from None


def _dynamic(i: Decoded) -> tuple[str, ...] | None:
    is_indirect = any(type(i[name]) in (Indirect, MxIndirect) for name in i.opcode.slots)
    return fields if (fields := dynamic_fields(i)) or is_indirect else None


def cleared_by(i: Decoded) -> Sequence[int]:
    """The semaphores that it sets to zero."""
    if i.opcode is not opcodes.EVENT_SEMAPHORE_RANGE_CLEAR or i.mode == ClearMode.events:
        return ()
    if i.mode == ClearMode.semaphore_range:
        return range(i.range_first, i.range_last + 1)
    return [n for n in range(COMMON.num_semaphores) if i.bitmask[n // 32] >> n % 32 & 1]


def at_bundle(error: Error, program: CoreImage, engine: EngineType, index: int) -> Error:
    """`error`, attributed to a bundle and to the source line that it came from."""
    message = f"{error.message} ({engine.internal_name} bundle {index})"
    located = Error(message, error.code, error.stack or program.source(engine, index))
    located.notes = error.notes
    return located


def _wait(mode: int, semaphore: int, value: int) -> tuple[Wait, ...]:
    if mode == WaitMode.none:
        return ()
    if mode not in _COMPARISONS:
        raise unsupported(f"the wait mode {WaitMode(mode).name}")
    return (Wait(semaphore, value, *_COMPARISONS[mode]),)


@lru_cache(1024)
def _update(mode: int, semaphore: int, value: int) -> tuple[Update, ...]:
    if mode == UpdateMode.none:
        return ()
    if mode not in _CHANGES:
        raise unsupported(f"the update mode {UpdateMode(mode).name}")
    return (Update(semaphore, value, _CHANGES[mode]),)
