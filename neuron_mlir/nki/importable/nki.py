"""`install_nki` puts this folder on `sys.path`, which `multiprocessing` hands to new processes."""

import neuron_mlir

neuron_mlir.install_nki()
