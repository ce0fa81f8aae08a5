// REQUIRES: mlir-opt

// MLIR reads our generic form at each level, and what it prints is, to us, the same IR with the
// same locations. The last of them still runs.
// DEFINE: %{level} = nki
// DEFINE: %{print} = neuron-opt --print-op-generic --print-debuginfo
// DEFINE: %{check} = %{print} %t/gram.%{level}.mlir -o %t/ours.mlir \
// DEFINE:   && MLIR_OPT --mlir-print-debuginfo %t/ours.mlir -o %t/theirs.mlir \
// DEFINE:   && %{print} %t/theirs.mlir -o %t/back.mlir \
// DEFINE:   && filecheck %s --input-file %t/back.mlir \
// DEFINE:   && MLIR_OPT --mlir-print-debuginfo %t/back.mlir | diff %t/theirs.mlir -

// RUN: rm -rf %t && neuron-run --dump %t %s
// RUN: %{check}
// REDEFINE: %{level} = penguin
// RUN: %{check}
// REDEFINE: %{level} = bir
// RUN: %{check}
// REDEFINE: %{level} = isa
// RUN: %{check}
// RUN: neuron-opt %t/theirs.mlir -p interpret | filecheck %s --check-prefix=RAN

// RAN:      // @gram result0: float32[2, 2]
// RAN-NEXT: 20, 20],
// RAN-NEXT: [20, 20]]

func.func @gram() -> memref<2x2xf32, "hbm"> {
  %x = neuron.alloc name = "näme" : memref<2x2xbf16, "sbuf">
  %product = neuron.alloc : memref<2x2xf32, "psum">
  %y = neuron.alloc : memref<2x2xf32, "sbuf">
  %out = neuron.alloc : memref<2x2xf32, "hbm">
  %i = neuron.register
  %stop = neuron.register
  nki.memset %x, value = 2.0
  nki.memset %y, value = -4.0
  nki.register_move(%i), value = 0
  nki.register_move(%stop), value = 3
  neuron.loop(%i, %stop) step = 1 {
    // CHECK: matmul{{.*}} loc(callsite("kernel.py":12:0 at "model.py":40:0))
    nki.nc_matmul %product, %x, %x, accumulate = false loc(callsite("kernel.py":12:0 at "model.py":40:0))
    nki.tensor_tensor %y, %y, %product, op = add
    neuron.next
  }
  nki.dma_copy %out, %y
  return %out : memref<2x2xf32, "hbm">
}
