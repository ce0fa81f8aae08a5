// RUN: neuron-opt %s -p select-engines,legalize-shapes | filecheck %s

// CHECK-LABEL: @rows
func.func @rows(%a: memref<100x4x4x4xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %index = neuron.alloc : memref<128x1xui32, "sbuf">
  %rows = neuron.rows %a, %index, stride = 256
  // Beside the rows, a bundle has one more dimension and a run.
  // CHECK:      penguin.dma %x[0:8, 0:4], %rows<0 + 1, f32, 0, [8, 2, 2], [0, 4, 1]>, dge_mode = swdge
  // CHECK-NEXT: penguin.dma %x[0:8, 4:8], %rows<0 + 1, f32, 16, [8, 2, 2], [0, 4, 1]>, dge_mode = swdge
  penguin.dma %x, %rows<0 + 1, f32, 0, [8, 2, 2, 2], [0, 16, 4, 1]>
  // Sides that differ in their count of rows meet in HBM.
  // CHECK-NEXT: %staged = neuron.alloc : memref<8x4xf32, "hbm">
  // CHECK-NEXT: penguin.dma %staged, %rows
  // CHECK-NEXT: penguin.dma %x[0:4, 0:8], %staged
  penguin.dma %x[0:4, 0:8], %rows<0 + 1, f32, 0, [8, 4], [0, 1]>
  return
}

// CHECK-LABEL: @exchanges
func.func @exchanges() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  // The other core writes dst from its address alone, so it must be dense.
  // CHECK:      penguin.exchange %staged, %x
  // CHECK-NEXT: penguin.dma %y<0 + 8, f32, 0, [8], [2]>, %staged
  penguin.exchange %y<0 + 8, f32, 0, [8], [2]>, %x, pipe = 0
  // Nor may it write what is still being sent.
  // CHECK:      penguin.dma %[[COPY:staged.*]], %x,
  // CHECK-NEXT: penguin.exchange %x, %[[COPY]]
  penguin.exchange %x, %x, pipe = 0
  return
}
