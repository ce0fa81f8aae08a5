// RUN: neuron-opt %s -p select-engines,legalize-shapes | filecheck %s

// CHECK-LABEL: @folding
func.func @folding() {
  %x = neuron.alloc : memref<8x2x3x4xf32, "sbuf">
  %sums = neuron.alloc : memref<8x2xf32, "sbuf">
  // CHECK: penguin.fill %x<0 + 8, f32, 0, [24], [1]>
  penguin.fill %x, value = 0.0
  // Nothing folds across the edge of a reduction, and a unit axis keeps its slot.
  // CHECK-NEXT: penguin.reduce %sums, %x<0 + 8, f32, 0, [2, 12], [12, 1]>, op = add, axes = 1
  penguin.reduce %sums, %x, op = add, axes = 2
  // CHECK-NEXT: penguin.reduce %sums, %x<0 + 8, f32, 0, [2, 1], [12, 1]>, op = add, axes = 1
  penguin.reduce %sums, %x[0:8, 0:2, 0:1, 0:1], op = add, axes = 2
  return
}

// CHECK-LABEL: @cutting
func.func @cutting(%a: memref<4x4x4x4xf32, "hbm">) {
  %x = neuron.alloc : memref<8x256xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %long = neuron.alloc : memref<8x70000xi8, "sbuf">
  // CHECK:      penguin.scalar %y[0:8, 0:8], %x<0 + 8, f32, 0, [2, 2, 2], [16, 4, 1]>
  // CHECK-NEXT: penguin.scalar %y[0:8, 8:16], %x<0 + 8, f32, 64, [2, 2, 2], [16, 4, 1]>
  penguin.scalar %y, %x<0 + 8, f32, 0, [2, 2, 2, 2], [64, 16, 4, 1]>, op0 = abs
  // CHECK-NEXT: penguin.fill %long<0 + 8, i8, 0, [4, 17500], [17500, 1]>
  penguin.fill %long, value = 0
  // CHECK-NEXT: penguin.fill %long[0:8, 0:1]
  // CHECK-NEXT: penguin.fill %long[0:8, 40000:40001]
  penguin.fill %long<0 + 8, i8, 0, [2], [40000]>, value = 0
  // A bundle repeats its run in two dimensions.
  // CHECK-NEXT: penguin.dma %y[0:1, 0:8], %a<0 + 1, f32, 0, [2, 2, 2], [16, 4, 1]>, dge_mode = hwdge
  // CHECK-NEXT: penguin.dma %y[0:1, 8:16], %a<0 + 1, f32, 64, [2, 2, 2], [16, 4, 1]>, dge_mode = hwdge
  penguin.dma %y[0:1, 0:16], %a[0:2, 0:2, 0:2, 0:2], dge_mode = hwdge
  return
}

// CHECK-LABEL: @staging
func.func @staging() {
  %x = neuron.alloc : memref<8x64xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  // A scan cannot be cut, and walks two dimensions.
  // CHECK:      %staged = neuron.alloc : memref<8x2x2x2xf32, "sbuf">
  // CHECK-NEXT: penguin.copy %staged<0 + 8, f32, 0, [8], [1]>, %x<0 + 8, f32, 0, [2, 2, 2], [16, 4, 1]>
  // CHECK-NEXT: penguin.scan %y, %staged<0 + 8, f32, 0, [8], [1]>, %y
  penguin.scan %y, %x<0 + 8, f32, 0, [2, 2, 2], [16, 4, 1]>, %y, op0 = multiply, op1 = add
  return
}

// CHECK-LABEL: @shuffling
func.func @shuffling() {
  %x = neuron.alloc : memref<64x4xf32, "sbuf">
  %y = neuron.alloc : memref<64x4xf32, "sbuf">
  // Lanes beyond dst are masked, which parts the quadrants; only chosen lanes count as read.
  // CHECK:      penguin.shuffle %y[0:32, 0:4], %x[0:1, 0:4], mask = [0, 0, 0, 0,
  // CHECK-NEXT: penguin.shuffle %y[32:34, 0:4], %x[32:33, 0:4], mask = [0, 0, 255, 255,
  penguin.shuffle %y[0:34, 0:4], %x, mask = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  return
}
