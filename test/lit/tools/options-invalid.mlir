// RUN: not neuron-opt %s -p 'neuron-pipeline,interpret{seed=-1}' 2>&1 | filecheck %s --check-prefix SEED
// RUN: not neuron-opt %s -t riscv-asm 2>&1 | filecheck %s --check-prefix TARGET
// RUN: not neuron-opt %s -t 'mlir{x=1}' 2>&1 | filecheck %s --check-prefix OPTION
// RUN: not neuron-opt %s -t 'mlir{' 2>&1 | filecheck %s --check-prefix SPEC
// RUN: not neuron-opt %s -p 'neuron-pipeline{before=cse}' 2>&1 | filecheck %s --check-prefix CUT

// SEED: neuron-opt: error: the seed of interpret must be 0 or more, not -1 [usage]
// TARGET: neuron-opt: error: cannot print this module with -t riscv-asm: it takes other dialects [usage]
// OPTION: neuron-opt: error: cannot print this module with -t mlir{x=1}: {{.*}} [usage]
// SPEC: neuron-opt: error: Error parsing
// CUT: neuron-opt: error: before takes convert-upstream-to-nki, {{.*}} or validate-isa, not cse [usage]

func.func @k(%a: memref<8x16xf32, "hbm">) {
  return
}
