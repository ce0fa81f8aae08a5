"""Streams decoded for execution: each bundle's instruction, waits and updates."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import unsupported
from neuron_mlir.machine.registers import dynamic_fields
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import EVENT_BITS, bundles, decode, decode_word, events_of
from neuron_mlir.wire.descriptors import Indirect, MxIndirect
from neuron_mlir.wire.enums import ClearMode, UpdateMode, WaitMode
from neuron_mlir.wire.forms import form_bits
from neuron_mlir.wire.image import CoreImage, Image
from neuron_mlir.wire.opcode import Decoded, Opcode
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
_BY_ONE = {mode for mode in UpdateMode if mode.name.startswith(("increment", "decrement"))}
"""They ignore the value, which is the wait's."""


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
    operation: int
    """The bundle without its events. Steps that repeat share it and their instruction."""
    instruction: Decoded
    dynamic: tuple[str, ...] | None
    """Its fields whose addresses are in registers. None if it has no indirect operand either."""
    waits: tuple[Wait, ...]
    updates: tuple[Update, ...]
    landing: tuple[Update, ...] = ()
    """A collective's updates, which it posts when it lands rather than as the bundle ends."""


_new_step = partial(tuple.__new__, Step)


class _Plan(NamedTuple):
    """What the bundles of one form have in common."""

    opcode: Opcode
    operation_bits: int
    dynamic: tuple[str, ...] | None
    has_events: bool
    is_collective: bool


def decode_stream(image: Image, program: CoreImage, engine: EngineType) -> list[Step]:
    """Validate and decode every bundle of one engine."""
    return list(steps_of(image, program, engine))


def steps_of(
    image: Image, program: CoreImage, engine: EngineType, most_shared: int | None = None
) -> Iterator[Step]:
    """One at a time. A caller that drops them can bound how many instructions are remembered."""
    seen: dict[int, tuple[int, Decoded]] = {}
    plans: dict[tuple[int, Opcode | None], _Plan] = {}
    stream = list(bundles(program.streams[engine]))
    validator = Validator(known := image.instruction_set, engine, image.arch.generation)
    index = 0
    try:
        for index, bundle in enumerate(stream):
            word, opcode = int.from_bytes(bundle, "little"), known.opcode_at(stream, index)
            form = word & form_bits(word, opcode) if opcode else word
            if (plan := plans.get((form, opcode))) is None or validator.is_paired(stream, index):
                validator.check(bundle, validator.violations_at(stream, index))
                assert opcode is not None
                plan = plans[form, opcode] = plan or _plan(decode(bundle, opcode))
            if len(seen) == most_shared:
                seen.clear()
            if (shared := seen.get(operation := word & plan.operation_bits)) is None:
                shared = operation, decode_word(operation, form & operation, plan.opcode)
                if plan.opcode.has_header:  # two extensions may have the same bits
                    seen[operation] = shared
            waits, updates = _events(bundle, shared[1]) if plan.has_events else ((), ())
            posts = ((), updates) if plan.is_collective else (updates, ())
            yield _new_step((*shared, plan.dynamic, waits, *posts))
    except Error as error:
        raise at_bundle(error, program, engine, index) from None


def _plan(i: Decoded) -> _Plan:
    opcode, fields = i.opcode, dynamic_fields(i)
    is_indirect = any(type(i[name]) in (Indirect, MxIndirect) for name in opcode.slots)
    return _Plan(
        opcode,
        ~EVENT_BITS if opcode.has_header else -1,
        fields if fields or is_indirect else None,
        opcode.has_header
        and bool(i.wait_mode or i.update_mode or opcode is opcodes.EVENT_SEMAPHORE),
        opcode in opcodes.COLLECTIVE_TRIGGERS,
    )


def _events(bundle: bytes, i: Decoded) -> tuple[tuple[Wait, ...], tuple[Update, ...]]:
    wait_mode, wait_idx, update_mode, update_idx, value = events_of(bundle)
    waits = _wait(wait_mode, wait_idx, value)
    updates = _update(update_mode, update_idx, 0 if update_mode in _BY_ONE else value)
    if i.opcode is opcodes.EVENT_SEMAPHORE:
        waits += _wait(i.ext_wait_mode, i.ext_wait_idx, i.ext_wait_value)
        updates += _update(i.ext_update_mode, i.ext_update_idx, i.ext_update_value)
    return waits, updates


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
    if not mode:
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
