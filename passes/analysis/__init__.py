"""Questions about ops of any level: what may alias, what is live, dependences and costs."""

from neuron_mlir.passes.analysis.aliases import Access, accesses, may_alias
from neuron_mlir.passes.analysis.costs import cost_of
from neuron_mlir.passes.analysis.dependences import dependences
from neuron_mlir.passes.analysis.liveness import Liveness

__all__ = ["Access", "Liveness", "accesses", "cost_of", "dependences", "may_alias"]
