"""A spawned process comes here if it has neither this package nor called `install_nki` yet."""

from neuron_mlir.nki.supplied import replace

replace(__name__)
