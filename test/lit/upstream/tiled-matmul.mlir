// REQUIRES: mlir-opt
// DEFINE: %{example} = %S/../../../examples/tiled_matmul.mlir
// RUN: neuron-opt %{example} -p neuron-pipeline,interpret{seed=1} | grep '^//' > %t.direct
// RUN: neuron-opt %{example} --print-op-generic | MLIR_OPT --inline --buffer-loop-hoisting --canonicalize --cse | neuron-opt -p neuron-pipeline,interpret{seed=1} | grep '^//' > %t.through
// RUN: diff %t.direct %t.through
// RUN: neuron-opt %{example} --print-op-generic | MLIR_OPT | filecheck %s

// CHECK: scf.for
// CHECK: memref.subview
