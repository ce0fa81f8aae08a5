"""An instruction's form: all of it but its buffers, its offsets and its semaphores.

Unrolled loops make tens of thousands of instructions of a few forms. What depends on the form
alone, such as the target rules, the cost and the fixed bits of the bundles, is worked out once for
each.

A form keeps each operand's first partition, its alignment within a word, and the type of its
buffer. It keeps the offset too in PSUM, since banks have rules, and where no bundle could hold it.
"""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from operator import itemgetter
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from xdsl.ir import Attribute, SSAValue

from neuron_mlir.arch import PSUM
from neuron_mlir.dialects.neuron.aliases import AliasOp, alias_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.ops import AllocOp, allocation_of, manual_address
from neuron_mlir.dialects.neuron.refs import Ref, Touch
from neuron_mlir.dialects.neuron.roles import Role
from neuron_mlir.wire.fields import U32

_NOT_OF_THE_FORM = frozenset(("wait", "signal", "event", "after"))
_WORD = 4
_MOST_FORMS = 8192


@dataclass(eq=False, slots=True)
class Form:
    """It is interned, so it serves as a key by its identity."""

    settings: tuple[Attribute, ...]
    """Held so that their ids stay taken."""
    results: dict[Hashable, Any] = field(default_factory=dict)


_forms: dict[Hashable, Form] = {}


class _HasForm(Protocol):
    @property
    def form(self) -> Form | None: ...


_Op = TypeVar("_Op", bound=_HasForm)
_P = ParamSpec("_P")
_R = TypeVar("_R")


def per_form(function: Callable[Concatenate[_Op, _P], _R]) -> Callable[Concatenate[_Op, _P], _R]:
    """For a pure function of an op's form and of positional arguments. Its result holds no IR."""

    @wraps(function)
    def remembering(op: _Op, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        if kwargs or (form := op.form) is None:
            return function(op, *args, **kwargs)
        if (key := (function, args)) not in form.results:
            form.results[key] = function(op, *args, **kwargs)
        result: _R = form.results[key]
        return result

    return remembering


@dataclass(frozen=True, eq=False, slots=True)
class _Layout:
    """The operands' part of a form."""

    patterns_in: Callable[[Mapping[str, Attribute]], object]
    no_settings: frozenset[str]


@lru_cache(_MOST_FORMS)
def _layout(*operands: tuple[Any, ...]) -> _Layout:
    roles = [role for role, *_ in operands]
    return _Layout(itemgetter(*roles) if roles else _no_patterns, _NOT_OF_THE_FORM.union(roles))


def _no_patterns(properties: Mapping[str, Attribute]) -> None:
    """Unlike a lambda, it can be pickled with its op."""


class Operands:
    """What follows from an instruction's buffers and patterns alone."""

    __slots__ = ("aliases", "buffers", "layout", "patterns", "touches")

    def __init__(
        self,
        roles: Mapping[str, Role],
        kinds: Container[type],
        properties: Mapping[str, Any],
        buffers: Sequence[SSAValue],
    ) -> None:
        self.buffers = buffers
        self.aliases: tuple[tuple[AliasOp, object], ...] = ()
        """Each with what it consisted of, since a pass may change that too."""
        self.touches: tuple[Touch, ...] = ()
        outlines, values = list[tuple[object, ...]](), iter(buffers)
        for name, role in roles.items():
            if (kind := type(given := properties.get(name))) not in kinds:
                continue
            assert given is not None
            owner = (value := next(values)).owner
            alloc = owner if type(owner) is AllocOp else None
            if alloc is None and isinstance(owner, AliasOp):
                self._reach_through(Ref(value, given), name, role.writes)
                outlines.append((name,))
                continue
            pattern = given.split_in(buffer := buffer_of(value))
            self.touches += (Touch(name, value, alloc, buffer.memory, pattern, role.writes),)
            keeps_offset = buffer.memory is PSUM or pattern.high >= U32.high
            offset = pattern.low if keeps_offset else pattern.low % _WORD
            outlines.append((name, kind, buffer, pattern.outline, offset))
        self.layout = _layout(*outlines)
        self.patterns = self.layout.patterns_in(properties)

    def _reach_through(self, ref: Ref, role: str, writes: bool) -> None:
        alias = ref.alias
        while alias is not None:
            self.aliases += ((alias, _makeup(alias)),)
            alias = alias_of(alias.source)
        for each, is_written in ((ref.whole, writes), (ref.offsets or ref.rows, False)):
            if each:
                value, buffer = each.buffer, buffer_of(each.buffer)
                pattern, alloc = each.pattern.split_in(buffer), allocation_of(value)
                self.touches += (Touch(role, value, alloc, buffer.memory, pattern, is_written),)

    def has_changed_aliases(self) -> bool:
        return any(_makeup(alias) != makeup for alias, makeup in self.aliases)

    def form(self, kind: type, properties: Mapping[str, Attribute]) -> Form | None:
        if self.aliases:
            return None
        parts: list[object] = [kind, self.layout]
        skipped = self.layout.no_settings
        for name, value in properties.items():
            if name not in skipped:
                parts += name, id(value)  # attributes are slow to hash, and ours are interned
        for touch in self.touches:
            if (alloc := touch.alloc) and "address" in alloc.properties:
                partition, byte = manual_address(touch.buffer) or ()
                parts += touch.role, partition, byte % _WORD
        if (form := _forms.get(key := tuple(parts))) is None:
            if len(_forms) >= _MOST_FORMS:
                _forms.clear()
            settings = tuple(value for name, value in properties.items() if name not in skipped)
            form = _forms[key] = Form(settings)
        return form


def _makeup(alias: AliasOp) -> object:
    return alias._operands, alias.properties.get("pattern")
