"""Building IR from Python, and cutting the pipeline in two."""

import numpy as np
import pytest
from support import ROOT, refused

from neuron_mlir.dialects.neuron import AllocOp, Buffer, DType, Memory, Ref
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.pipeline import STAGES, NeuronPipelinePass

BUFFER = AllocOp.of(Buffer(Memory.HBM, DType.int32, (4, 5, 6))).result


@pytest.mark.parametrize("box", [(), np.s_[1:,], np.s_[:3, 2:4], np.s_[3:4, :, 5:]])
def test_a_box_has_the_elements_that_numpy_takes(box):
    view = Ref.of(BUFFER, *box).pattern.data
    elements = view.offset + np.tensordot(view.strides, np.indices(view.shape), 1)
    np.testing.assert_array_equal(elements, np.arange(120).reshape(4, 5, 6)[box], strict=True)


@pytest.mark.parametrize(
    "box", [np.s_[:5,], np.s_[2:2,], np.s_[-1:,], np.s_[::2,], np.s_[:, :, :, :], (0,)]
)
def test_a_bad_box_is_refused_at_its_line(box):
    with refused("bad-view", r"test_embedding.py:\d+: .* within \[4, 5, 6\]"):
        Ref.of(BUFFER, *box)


def lowered_in_steps(module, *cuts):
    for before in (*cuts, None):
        NeuronPipelinePass(before).apply(make_context(), module)
    return str(module)


@pytest.mark.parametrize("name", ["gram-matrix", "loop-on-two-cores"])
def test_the_pipeline_takes_up_from_wherever_it_stopped(name):
    source = (ROOT / f"test/lit/end-to-end/{name}.mlir").read_bytes()
    module = read_module(make_context(), source, name)
    cuts = [kind.name for passes in STAGES.values() for kind in passes]
    assert lowered_in_steps(module.clone(), *cuts) == lowered_in_steps(module.clone())
