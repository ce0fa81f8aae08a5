// RUN: neuron-opt %s -p propagate-copies | filecheck %s

// CHECK-LABEL: @copies
// CHECK-NOT:  %twin
// CHECK:      penguin.dma %a, %x
// A cast is no copy, and the original of the last one changes while that lives.
// CHECK-NEXT: penguin.copy %half, %x
// CHECK-NEXT: penguin.copy %earlier, %x
func.func @copies(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %twin = neuron.alloc : memref<2x2xf32, "sbuf">
  %half = neuron.alloc : memref<2x2xf16, "sbuf">
  %earlier = neuron.alloc : memref<2x2xf32, "sbuf">
  penguin.dma %x, %a
  penguin.copy %twin, %x
  penguin.dma %a, %twin
  penguin.copy %half, %x
  penguin.copy %earlier, %x
  penguin.copy %x, %half
  penguin.dma %a, %earlier
  return
}
