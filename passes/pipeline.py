"""The passes in order, from `nki` to emitted and validated `isa`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron.kernels import arch_of, set_arch
from neuron_mlir.passes.bir.allocate_memory import AllocateMemoryPass
from neuron_mlir.passes.bir.allocate_registers import AllocateRegistersPass
from neuron_mlir.passes.bir.convert_bir_to_isa import ConvertBirToIsaPass
from neuron_mlir.passes.bir.hoist_loads import HoistLoadsPass
from neuron_mlir.passes.bir.insert_semaphores import InsertSemaphoresPass
from neuron_mlir.passes.bir.link_cores import LinkCoresPass
from neuron_mlir.passes.bir.load_activation_tables import LoadActivationTablesPass
from neuron_mlir.passes.bir.lower_address_kinds import LowerAddressKindsPass
from neuron_mlir.passes.bir.mark_accumulation_groups import MarkAccumulationGroupsPass
from neuron_mlir.passes.bir.order_column_tiles import OrderColumnTilesPass
from neuron_mlir.passes.bir.protect_accumulators import ProtectAccumulatorsPass
from neuron_mlir.passes.bir.reuse_weights import ReuseWeightsPass
from neuron_mlir.passes.bir.select_templates import SelectTemplatesPass
from neuron_mlir.passes.bir.track_psum_sums import TrackPsumSumsPass
from neuron_mlir.passes.isa.emit_descriptors import EmitDescriptorsPass
from neuron_mlir.passes.isa.interpret import InterpretPass
from neuron_mlir.passes.isa.validate_isa import ValidateIsaPass
from neuron_mlir.passes.nki.check_double_row import CheckDoubleRowPass
from neuron_mlir.passes.nki.check_hbm_usage import CheckHbmUsagePass
from neuron_mlir.passes.nki.check_mx_scales import CheckMxScalesPass
from neuron_mlir.passes.nki.convert_nki_to_penguin import ConvertNkiToPenguinPass
from neuron_mlir.passes.nki.fence_collectives import FenceCollectivesPass
from neuron_mlir.passes.nki.match_cores import MatchCoresPass
from neuron_mlir.passes.nki.order_instructions import OrderInstructionsPass
from neuron_mlir.passes.nki.shape_split import ShapeSplitPass
from neuron_mlir.passes.nki.verify_target import VerifyTargetPass
from neuron_mlir.passes.penguin.convert_penguin_to_bir import ConvertPenguinToBirPass
from neuron_mlir.passes.penguin.legalize_shapes import LegalizeShapesPass
from neuron_mlir.passes.penguin.select_engines import SelectEnginesPass
from neuron_mlir.passes.penguin.transpose_via_identity import TransposeViaIdentityPass

STAGES: dict[str, tuple[type[ModulePass], ...]] = {
    "nki": (
        VerifyTargetPass,
        CheckHbmUsagePass,
        ShapeSplitPass,
        CheckDoubleRowPass,
        CheckMxScalesPass,
        OrderInstructionsPass,
        MatchCoresPass,
        FenceCollectivesPass,
    ),
    "penguin": (
        ConvertNkiToPenguinPass,
        SelectEnginesPass,
        TransposeViaIdentityPass,
        LegalizeShapesPass,
    ),
    "bir": (
        ConvertPenguinToBirPass,
        OrderColumnTilesPass,
        TrackPsumSumsPass,
        ProtectAccumulatorsPass,
        AllocateMemoryPass,
        MarkAccumulationGroupsPass,
        LoadActivationTablesPass,
        LowerAddressKindsPass,
        AllocateRegistersPass,
        HoistLoadsPass,
        ReuseWeightsPass,
        LinkCoresPass,
        InsertSemaphoresPass,
        SelectTemplatesPass,
    ),
    "isa": (ConvertBirToIsaPass, EmitDescriptorsPass, ValidateIsaPass),
}
"""For each level, the passes that enter it and finish its job.

A pass leaves alone what has been decided already, so IR of any level can take them all.
"""


def lower(
    ctx: Context,
    module: ModuleOp,
    after: Callable[[str], None] | None = None,
    done: Collection[type[ModulePass]] = (),
) -> None:
    """Run the passes that are not `done` in place, calling `after` with each finished level."""
    set_arch(module, arch_of(module))
    order = [kind for passes in STAGES.values() for kind in passes]
    status = progress.Status("compiling")
    with paused_gc(), progress.stage(lambda: status):
        for level, passes in STAGES.items():
            for kind in passes:
                status = progress.Status(f"compiling: {kind.name}", order.index(kind) / len(order))
                if kind not in done:
                    kind().apply(ctx, module)
            if after:
                after(level)


@dataclass(frozen=True)
class NeuronPipelinePass(ModulePass):
    """Lower every kernel, from whatever level it is at, to emitted `isa`."""

    name = "neuron-pipeline"

    before: str | None = None
    """Stop ahead of this pass. A later `neuron-pipeline` takes up from there."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kinds = [kind for passes in STAGES.values() for kind in passes]
        names = [*(kind.name for kind in kinds), None]
        if self.before not in names:
            raise Error(f"before takes {one_of(names[:-1])}, not {self.before}", "usage")
        lower(ctx, op, done=kinds[names.index(self.before) :])


def all_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """A loader for each pass, as xDSL's tools take them."""
    # Imported here because it brings xDSL's linalg, which a traced kernel does not need.
    from neuron_mlir.passes.linalg.convert_linalg_to_nki import ConvertLinalgToNkiPass

    kinds = [kind for passes in STAGES.values() for kind in passes]
    kinds += [ConvertLinalgToNkiPass, InterpretPass, NeuronPipelinePass]
    return {kind.name: _loader(kind) for kind in kinds}


def _loader(kind: type[ModulePass]) -> Callable[[], type[ModulePass]]:
    return lambda: kind
