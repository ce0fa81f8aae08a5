"""The passes in order, from `nki` to emitted and validated `isa`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron.kernels import allow_optimizing, arch_of, kernels_of, set_arch
from neuron_mlir.passes import catalogue
from neuron_mlir.passes.penguin.optimizing import OptimizingPass

STAGES: dict[str, list[type[ModulePass]]] = {
    level: list(map(catalogue.load, entries)) for level, entries in catalogue.STAGES.items()
}
_IN_ORDER = [kind for passes in STAGES.values() for kind in passes]


def lower(
    ctx: Context,
    module: ModuleOp,
    after: Callable[[str], None] | None = None,
    done: Collection[type[ModulePass]] = (),
) -> None:
    """Run the passes that are not `done` in place, calling `after` with each finished level."""
    set_arch(module, arch_of(module))
    status = progress.Status("compiling")
    with paused_gc(), progress.stage(lambda: status):
        for level, passes in STAGES.items():
            for kind in passes:
                status = progress.Status(
                    f"compiling: {kind.name}", _IN_ORDER.index(kind) / len(_IN_ORDER)
                )
                if kind not in done:
                    each = kind(marked_only=True) if issubclass(kind, OptimizingPass) else kind()
                    each.apply(ctx, module)
            if after:
                after(level)


@dataclass(frozen=True)
class NeuronPipelinePass(ModulePass):
    """Lower every kernel, from whatever level it is at, to emitted `isa`."""

    name = "neuron-pipeline"

    before: str | None = None
    """Stop ahead of this pass. A later `neuron-pipeline` takes up from there."""
    optimize: bool = False
    """Remove and fuse instructions in every kernel, not only in those that an importer made."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names = [*(kind.name for kind in _IN_ORDER), None]
        if self.before not in names:
            raise Error(f"before takes {one_of(names[:-1])}, not {self.before}", "usage")
        if self.optimize:
            allow_optimizing(*kernels_of(op))
        lower(ctx, op, done=_IN_ORDER[names.index(self.before) :])
