// RUN: neuron-opt %s -p forward-loads | filecheck %s

// CHECK-LABEL: @loads
// CHECK:      penguin.dma %x, %a
// CHECK-NEXT: penguin.dma %b, %x
// CHECK-NEXT: penguin.dma %a, %b
// The store has changed what lies there.
// CHECK-NEXT: penguin.dma %z, %a
func.func @loads(%a: memref<2x2xf32, "hbm">, %b: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %y = neuron.alloc : memref<2x2xf32, "sbuf">
  %z = neuron.alloc : memref<2x2xf32, "sbuf">
  penguin.dma %x, %a
  penguin.dma %x, %a
  penguin.dma %y, %a
  penguin.dma %b, %y
  penguin.dma %a, %b
  penguin.dma %z, %a
  return
}

// To keep the first tile would crowd SBUF.
// CHECK-LABEL: @crowded
// CHECK: penguin.dma %y, %a
func.func @crowded(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %large = neuron.alloc : memref<2x40000xf32, "sbuf">
  %y = neuron.alloc : memref<2x2xf32, "sbuf">
  penguin.dma %x, %a
  penguin.fill %large, value = 0.0
  penguin.dma %y, %a
  return
}
