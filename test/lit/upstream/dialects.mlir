// REQUIRES: mlir-opt

// Every op and attribute that the dialects' own tests show gets through MLIR unchanged.
// RUN: bash -c 'set -eo pipefail; for file in $(grep -l ROUNDTRIP %S/../dialects/*.mlir); do \
// RUN:   neuron-opt $file --print-op-generic | MLIR_OPT -o %t; \
// RUN:   neuron-opt %t --print-op-generic | MLIR_OPT | diff %t -; done'
