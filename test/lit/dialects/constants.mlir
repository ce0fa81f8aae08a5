// RUN: ROUNDTRIP
// RUN: neuron-opt %s -p neuron-pipeline,interpret | filecheck %s --check-prefix=RAN

// RAN: // table: float32[2]
// RAN-NEXT: // [1, 2]

// CHECK-LABEL: func.func @k
func.func @k() {
  // CHECK-NEXT: %c = neuron.constant "0000803f00000040" : memref<2xf32, "hbm">
  %c = neuron.constant "0000803f00000040" : memref<2xf32, "hbm">
  // CHECK-NEXT: %ones = neuron.constant splat "0000803f" : memref<4096x4096xf32, "hbm">
  %ones = neuron.constant splat "0000803f" : memref<4096x4096xf32, "hbm">
  // CHECK-NEXT: %shown = neuron.alloc prefix = "table" : memref<2xf32, "hbm">
  %shown = neuron.alloc prefix = "table" : memref<2xf32, "hbm">
  nki.dma_copy %shown, %c
  return
}
