"""Writing a function's outputs tile by tile, and remembering the tiles that are made on the way."""

from collections import OrderedDict
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Buffer, ConstantOp, Ref
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg import terms, tiles
from neuron_mlir.passes.linalg.dataflow import Outputs
from neuron_mlir.passes.linalg.instructions import Builder, seen_as, stretched, view_of
from neuron_mlir.passes.linalg.reuse import Reuse
from neuron_mlir.passes.linalg.terms import (
    Argument,
    Computed,
    Constant,
    Ramp,
    Refused,
    Source,
    Stored,
    Table,
    Term,
    moved_by,
)
from neuron_mlir.passes.linalg.tiles import Demand, Rule
from neuron_mlir.passes.linalg.windows import Window, cover

Steps = Generator[Demand, Ref, Any]

_CHEAP_SHARE = 3  # cheap tiles may take up one part in so many of SBUF
_WORTH_TRANSPOSING = 8  # a DMA gathers shorter columns itself


class Overwritten(Exception):
    """An argument's old elements were needed after its new ones had been written."""

    def __init__(self, argument: Argument) -> None:
        self.argument = argument


@dataclass
class _Frame:
    steps: Steps
    location: LocationAttr
    key: Demand | None = None
    shape: Shape = ()
    dims: Sequence[int] = ()
    """The shape that was asked for, and which of its dimensions the tile has."""
    is_rearranged: bool = False
    """Whether the tile is put together from others of the same node."""


class Schedule:
    def __init__(self, builder: Builder, outputs: Outputs) -> None:
        self._b, self._outputs = builder, outputs
        self._homes: dict[Source, SSAValue] = dict(
            zip(outputs.arguments, builder.block.args, strict=True)
        )
        self._written: dict[Source, np.ndarray[Any, Any]] = {}
        """For each argument that is being updated, which elements are new."""
        self._reuse = Reuse([*outputs.results, *outputs.updates.values()])
        self._kept: dict[Demand, Ref] = {}
        self._recent: OrderedDict[Demand, Ref] = OrderedDict()
        self._room = builder.arch.core.statebuf.usable_size // _CHEAP_SHARE

    def write(self, staged: Collection[Argument]) -> list[SSAValue]:
        """Give the results. The `staged` arguments are updated last, through a copy."""
        results = []
        for term in self._outputs.results:
            self._b.location = term.location
            results.append(home := self._b.new(term.dtype, term.shape, Memory.HBM).buffer)
            self._run(self._store_whole(home, term), term.location)
        updates = dict(self._outputs.updates)
        for argument in (argument for argument in self._outputs.updates if argument in staged):
            term = updates.pop(argument)
            copy = Stored(
                term.shape, ((View.dense(term.dtype, term.shape), term),), dtype=term.dtype
            )
            self._run(self._place(copy), term.location)
            updates[argument] = terms.whole(copy, term.location)
        for argument, term in updates.items():
            self._written[argument] = np.zeros(prod(argument.shape), bool)
            self._run(self._store_whole(self._homes[argument], term, argument), term.location)
        return results

    def _run(self, steps: Steps, location: LocationAttr) -> None:
        stack = [_Frame(steps, location)]
        tile: Any = None
        while stack:
            self._b.location = (frame := stack[-1]).location
            try:
                asked = frame.steps.send(tile)
            except StopIteration as done:
                stack.pop()
                if frame.key is not None:
                    self._remember(frame.key, done.value)
                    if not frame.is_rearranged:
                        self._reuse.spend(*frame.key)
                    tile = stretched(done.value, frame.shape, frame.dims)
                continue
            reader = frame.key.node if frame.key else None
            frame.is_rearranged |= asked.node is reader
            key, dims = _without_repeats(asked)
            if self._recall(key) is None and (copy := self._reuse.copy_for(key.node, reader)):
                key, dims = _without_repeats(tiles.demand(copy, asked.window))
            if (tile := self._recall(key)) is not None:
                tile = stretched(tile, asked.window.shape, dims)
                continue
            node = key.node
            location = node.operands[0].location if isinstance(node, Computed) else frame.location
            stack.append(_Frame(self._rule(*key), location, key, asked.window.shape, dims))

    def _recall(self, key: Demand) -> Ref | None:
        if key in self._recent:
            self._recent.move_to_end(key)
        return self._recent.get(key) or self._kept.get(key)

    def _remember(self, key: Demand, tile: Ref) -> None:
        """A costly tile is kept: the allocator frees it after its last use, or spills it."""
        if not key.node.is_cheap:
            self._kept[key] = tile
            return
        self._recent[key] = tile
        self._room -= _bytes(key)
        while self._room < 0:
            self._room += _bytes(self._recent.popitem(last=False)[0])

    def _rule(self, node: terms.Node, window: Window) -> Rule:
        if isinstance(node, Computed):
            return (yield from tiles.computed(self._b, node, window, self._reuse.uses))
        if isinstance(node, Constant):
            value = node.value if node.dtype.is_integer else float(node.value)
            return self._b.fill(value, node.dtype, window.shape)
        if isinstance(node, Ramp):
            return self._b.ramp(window.index[0], window.shape)
        assert isinstance(node, Source)
        view = _view(node, window)
        is_flipped = len(view.shape) == 2 and 0 < abs(view.strides[0]) < abs(view.strides[1])
        if is_flipped and min(view.shape) >= _WORTH_TRANSPOSING:
            return (yield from tiles.transposed(self._b, node, window))
        yield from self._place(node)
        if node in self._written and _elements(self._written[node], view).any():
            assert isinstance(node, Argument)
            raise Overwritten(node)
        return self._b.load(seen_as(self._homes[node], view))

    def _place(self, node: Source) -> Steps:
        """Give it a home in HBM, if it has none yet."""
        if node in self._homes:
            return
        if isinstance(node, Refused):
            raise node.error
        if isinstance(node, Table):
            buffer = Buffer(Memory.HBM, node.dtype, node.shape)
            self._b.block.add_op(op := ConstantOp.of(buffer, node.contents, self._b.location))
            self._homes[node] = op.result
            return
        home = self._b.new(node.dtype, node.shape, Memory.HBM).buffer
        yield from self._store_whole(home, terms.whole(node, self._b.location))

    def _store_whole(self, home: SSAValue, term: Term, argument: Argument | None = None) -> Steps:
        """What has to be put together in HBM is put together here, and not copied."""
        node, pieces = term.node, [(View.dense(term.dtype, term.shape), term)]
        if isinstance(node, Stored) and terms.is_all_of(term) and node not in self._homes:
            pieces = list(self._reuse.pieces_of(node))
        for number, (view, piece) in enumerate(pieces):
            if (
                number
                or piece.node is not argument
                or terms.place_of(piece).folded() != view.folded()
            ):
                yield from self._store(home, view, piece, argument)
        if isinstance(node, Stored) and terms.is_all_of(term) and argument is None:
            self._homes.setdefault(node, home)

    def _store(self, home: SSAValue, view: View, term: Term, argument: Argument | None) -> Steps:
        axes = sorted(range(len(view.shape)), key=lambda axis: -abs(view.strides[axis]))
        for window in cover(term.shape, axes, term.rows):
            window = window if window.shape[1:] else window.keeping([0, None])
            tile = yield tiles.demand(term, window)
            self._b.location = term.location
            if any(count > 1 and not stride for count, stride in view_of(tile).dims):
                tile = self._b.copy(tile)  # a DMA would move each repeat by itself
            place = _view(term.node, window.of(((view.offset, *view.strides),)))
            self._b.emit(nki.DmaCopyOp, dst=seen_as(home, place), src=tile)
            if argument is not None:
                _elements(self._written[argument], place)[...] = True


def _without_repeats(asked: Demand) -> tuple[Demand, list[int]]:
    dims = [0, *sorted(moved_by(asked.window.index) - {0})]
    return Demand(asked.node, asked.window.keeping(dims if dims[1:] else [0, None])), dims


def _view(node: terms.Node, window: Window) -> View:
    ((offset, *strides),) = window.index
    return View(node.dtype, offset, window.shape, tuple(strides))


def _elements(flags: np.ndarray[Any, Any], view: View) -> np.ndarray[Any, Any]:
    return np.ndarray(view.shape, bool, flags, view.offset, view.strides)


def _bytes(key: Demand) -> int:
    return prod(key.window.shape[1:]) * key.node.dtype.size
