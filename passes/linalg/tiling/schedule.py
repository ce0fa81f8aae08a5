"""Writing a function's outputs tile by tile. Each tile is made when it is first asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.linalg import arrangements, terms
from neuron_mlir.passes.linalg.outputs import Outputs
from neuron_mlir.passes.linalg.terms import (
    Apply,
    Argument,
    Check,
    Computed,
    Constant,
    Gather,
    Joined,
    Merged,
    Node,
    Ramp,
    Reduce,
    Scan,
    Source,
    Table,
    Term,
)
from neuron_mlir.passes.linalg.tiling import elementwise, folds, heads, products, routes, transfers
from neuron_mlir.passes.linalg.tiling.demands import Context, Demand, Rule, Steps, demand
from neuron_mlir.passes.linalg.tiling.homes import Buffers, Homes, Overwritten
from neuron_mlir.passes.linalg.tiling.instructions import Builder, seen_as, stretched
from neuron_mlir.passes.linalg.tiling.options import TilingOptions
from neuron_mlir.passes.linalg.tiling.plan import Plan
from neuron_mlir.passes.linalg.tiling.residence import finished
from neuron_mlir.passes.linalg.tiling.routes import Route, Way
from neuron_mlir.passes.linalg.tiling.tensors import Tensors
from neuron_mlir.passes.linalg.tiling.windows import MOST_WALKED, Block, Grid, Window


@dataclass
class _Frame:
    steps: Steps[Any]
    location: LocationAttr
    key: Demand | None = None
    shape: Shape = ()
    dims: Sequence[int] = ()
    """The shape that was asked for, and which of its dimensions the tile has."""


def scheduled(
    outputs: Outputs, buffers: Buffers, tensors: Tensors, arch: Arch, options: TilingOptions
) -> tuple[list[Operation], list[SSAValue]]:
    """The ops and the results. Arguments are updated in place, unless that proves too early."""
    staged: dict[Argument, Term] = {}
    while True:
        try:
            return _written(outputs, staged, buffers, Builder(tensors, arch), options)
        except Overwritten as conflict:
            staged[conflict.argument] = arrangements.stored(outputs.updates[conflict.argument])


def _written(
    outputs: Outputs,
    staged: Mapping[Argument, Term],
    buffers: Buffers,
    b: Builder,
    options: TilingOptions,
) -> tuple[list[Operation], list[SSAValue]]:
    """The `staged` arguments are updated last, from copies that are made before any update."""
    direct = {
        argument: term for argument, term in outputs.updates.items() if argument not in staged
    }
    updates = {a: transfers.pieces_of(term, a) for a, term in (direct | dict(staged)).items()}
    results = list(map(transfers.pieces_of, outputs.results))
    checks = [transfers.pieces_of(check.fails) for check in outputs.checks]
    plan = Plan([*chain(*results, *updates.values(), *checks)], b.arch, options)
    context = Context(b, plan)
    homes = Homes(
        context, buffers, lambda body, own: scheduled(body, own, b.tensors, b.arch, options)[0]
    )
    tiler, returned = _Tiler(context, homes), []
    for check in outputs.checks:
        tiler.run(_checked(b, check), check.fails.location)
    for term, pieces in zip(outputs.results, results, strict=True):
        returned.append(b.tensors.new(term.dtype, term.shape, term.location, is_scratch=False))
        tiler.run(homes.store(returned[-1], pieces), term.location)
    for term in staged.values():
        tiler.run(homes.readable(term.node), term.location)
    for argument, pieces in updates.items():
        tiler.run(homes.update(argument, pieces), outputs.updates[argument].location)
    return finished(b, plan.resident_bytes), returned


def _checked(b: Builder, check: Check) -> Steps[None]:
    b.forbid((yield demand(check.fails, Window((1, 1), ()))), check.message)


class _Tiler:
    def __init__(self, context: Context, homes: Homes) -> None:
        self._context, self._homes, self._b, self._plan = context, homes, context.b, context.plan

    def run(self, steps: Steps[Any], location: LocationAttr) -> None:
        stack, context = [_Frame(steps, location)], self._context
        tile: Any = None
        while stack:
            self._b.location = (frame := stack[-1]).location
            try:
                node, window = frame.steps.send(tile)
            except StopIteration as done:
                stack.pop()
                if frame.key is not None:
                    context.tiles[frame.key] = done.value
                    tile = stretched(done.value, frame.shape, frame.dims)
                continue
            distinct, dims = window.without_repeats()
            if (tile := context.recall(key := Demand(node, distinct))) is not None:
                tile = stretched(tile, window.shape, dims)
                continue
            location = node.operands[0].location if isinstance(node, Computed) else frame.location
            stack.append(_Frame(self._rule(*key), location, key, window.shape, dims))

    def _rule(self, node: Node, window: Window) -> Rule:
        b, plan = self._b, self._plan
        if len(window.shape) > 1 + MOST_WALKED and plan.regions.is_inline(node):
            dim = min(range(1, len(window.shape)), key=window.shape.__getitem__)
            return (yield from heads.rerouted(b, node, window, Route(Way.in_parts, axis=dim)))
        if isinstance(node, Constant):
            return b.fill(node.value, node.dtype, window.shape)
        if isinstance(node, Ramp):
            return b.ramp(window.index[0], window.shape)
        if isinstance(node, Source):
            return (yield from self._loaded(node, window))
        if isinstance(node, Apply) and plan.regions.is_inline(node):
            return (yield from elementwise.applied(self._context, node, window))
        layout = plan.layout_of(node)
        if layout.is_stored or not (plan.options.fuse or node in self._homes.being_copied):
            return (yield demand(self._homes.copy_of(node), window))
        if (route := routes.route_to_head(node, layout.grid, window)).way is Way.through_hbm:
            return (yield demand(self._homes.copy_of(node), window))
        if route.way is not Way.direct:
            return (yield from heads.rerouted(b, node, window, route))
        return (yield from self._block(node, layout.grid, route.block))

    def _block(self, node: Node, grid: Grid, block: Block) -> Rule:
        if isinstance(node, Joined):
            return (yield from heads.joined(self._b, node, block))
        if isinstance(node, Merged):
            return (yield from heads.merged(self._b, node, block))
        if next(grid.boxes_meeting(block.box)) != block.box:
            return (yield from heads.assembled(self._b, node, grid, block))
        if isinstance(node, Reduce):
            rule = products.multiplied if node in self._plan.regions.products else folds.folded
            return (yield from rule(self._context, node, block))
        if isinstance(node, Scan):
            return (yield from folds.scanned(self._context, node, block))
        if isinstance(node, Gather):
            home = yield from self._homes.readable(node.operands[1].node)
            return (yield from transfers.gathered(self._b, node, block, home))
        assert isinstance(node, Apply)
        return (yield from elementwise.applied(self._context, node, block.window))

    def _loaded(self, node: Source, window: Window) -> Rule:
        is_arranged = self._plan.is_arranged(node)
        route = routes.route_to_source(node, window, self._plan.prices, is_arranged=is_arranged)
        if route.way is not Way.direct:
            return (yield from heads.rerouted(self._b, node, window, route))
        if isinstance(node, Table) and is_arranged:
            return transfers.load_arranged(self._b, node, window)
        view = terms.placed(node.view, window.index, window.shape)
        return self._b.load(seen_as((yield from self._homes.readable(node, view)), view))
