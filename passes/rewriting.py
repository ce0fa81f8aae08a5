"""Rewriting ops once for each form.

A lowering mostly gives an op another class, another setting or other dimensions, and it does the
same to every op of that form. So the first is rewritten in full, and the rest get the difference.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from xdsl.ir import Attribute

from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.forms import Form
from neuron_mlir.dialects.neuron.patterns import SplitPatternAttr
from neuron_mlir.dialects.neuron.refs import Touch

_Op = TypeVar("_Op", bound=Instruction)


def rewrite_by_form(
    ops: Iterable[_Op],
    rewrite: Callable[[_Op], None],
    is_exempt: Callable[[_Op], bool] | None = None,
) -> None:
    """`rewrite` edits or replaces an op.

    If that leaves one op on the same buffers, in the same roles, it must depend on nothing but the
    form, and move with the offsets. An op that `is_exempt` is always rewritten in full.
    """
    changes: dict[Form | None, _Change | None] = {None: None}
    for op in ops:
        form = None if is_exempt and is_exempt(op) else op.form
        if change := changes.get(form):
            change.apply(op)
        elif form in changes:
            rewrite(op)
        else:
            changes[form] = _learn(op, rewrite)


class _Change(NamedTuple):
    kind: type[Instruction]
    dropped: list[str]
    settings: dict[str, Attribute]
    patterns: list[tuple[int, int, SplitPatternAttr]]
    """The number of an operand, the byte at which it started, and the pattern that it then got."""

    def apply(self, op: Instruction) -> None:
        properties, touches = op.properties, op.touches if self.patterns else ()
        for number, low, pattern in self.patterns:
            if distance := touches[number].pattern.low - low:
                pattern = pattern.of(pattern.data.moved(0, distance // pattern.dtype.size))
            properties[touches[number].role] = pattern
        for name in self.dropped:
            del properties[name]
        properties.update(self.settings)
        if type(op) is not self.kind:
            # Making an op and erasing another takes as long as all the rest of a lowering.
            op.__class__ = self.kind
            op.attributes.clear()


def _learn(op: _Op, rewrite: Callable[[_Op], None]) -> _Change | None:
    block, before, after = op.parent, op.prev_op, op.next_op
    properties, touches = dict(op.properties), op.touches
    rewrite(op)
    assert block is not None
    new = before.next_op if before else block.first_op
    if not isinstance(new, Instruction) or new is after or new.next_op is not after:
        return None
    if new.form is None or _roles(new.touches) != _roles(touches):
        return None
    return _difference(properties, touches, new)


def _roles(touches: Sequence[Touch]) -> list[object]:
    return [(touch.role, touch.buffer, touch.pattern.dtype.size) for touch in touches]


def _difference(
    old: Mapping[str, Attribute], touches: Sequence[Touch], new: Instruction
) -> _Change:
    changed = {name: value for name, value in new.properties.items() if old.get(name) is not value}
    patterns = [
        (number, touch.pattern.low, pattern)
        for number, touch in enumerate(touches)
        if isinstance(pattern := changed.pop(touch.role, None), SplitPatternAttr)
    ]
    dropped = [name for name in old if name not in new.properties]
    return _Change(type(new), dropped, changed, patterns)
