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

// CHECK-LABEL: @pairs
func.func @pairs() {
  %w = neuron.alloc : memref<32x2x2x4xf8E5M2, "sbuf">
  %tags = neuron.alloc : memref<32x1xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // The pair, or the sparse candidates, stay a dimension even where they are contiguous.
  // CHECK: penguin.matmul %p, %w<0 + 32, f8E5M2, 0, [2, 8], [8, 1]>, %w<0 + 32, f8E5M2, 0, [2, 8], [8, 1]>
  penguin.matmul %p, %w, %w, perf_mode = double_row
  // CHECK-NEXT: penguin.matmul_sparse %p[0:4, 0:8], %w<0 + 32, f8E5M2, 0, [4], [1]>, %w<0 + 32, f8E5M2, 0, [2, 8], [8, 1]>
  penguin.matmul_sparse %p[0:4, 0:8], %w[0:32, 0:1, 0:1, 0:4], %w, %tags, compress_ratio = 2
  return
}

// An MX descriptor takes one contiguous row.
// CHECK-LABEL: @mx_data
func.func @mx_data() {
  %mx = neuron.alloc : memref<32x16xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK:      %staged = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  // CHECK-NEXT: penguin.copy %staged, %mx<0 + 32, vector<4xf8E5M2>, 0, [8], [2]>
  // CHECK-NEXT: penguin.matmul_mx %p, %mx[0:32, 0:8], %staged, %s, %s
  penguin.matmul_mx %p, %mx[0:32, 0:8], %mx<0 + 32, vector<4xf8E5M2>, 0, [8], [2]>, %s, %s
  return
}

// Only the rows of scales go back, since the partitions between may hold other scales.
// CHECK-LABEL: @mx_scales
func.func @mx_scales() {
  %x = neuron.alloc : memref<64x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<64x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<64x16xui8, "sbuf">
  // CHECK:      %staged = neuron.alloc : memref<40x8xui8, "sbuf">
  // CHECK-NEXT: penguin.quantize_mx %mx, %x, %staged[4:40, 0:8]
  // CHECK-NEXT: penguin.dma %s<4 + 4, ui8, 0, [8], [2]>, %staged[4:8, 0:8]
  // CHECK-NEXT: penguin.dma %s<36 + 4, ui8, 0, [8], [2]>, %staged[36:40, 0:8]
  penguin.quantize_mx %mx, %x, %s<4 + 36, ui8, 0, [8], [2]>
  return
}

// A descriptor takes an index of dense words, on the partitions of its data.
// CHECK-LABEL: @indices
func.func @indices() {
  %t = neuron.alloc : memref<48x16xf32, "sbuf">
  %y = neuron.alloc : memref<16x16xf32, "sbuf">
  %words = neuron.alloc : memref<16x4xui32, "sbuf">
  %halves = neuron.alloc : memref<16x1xi16, "sbuf">
  %ready = neuron.indirect %t, %words[0:16, 0:2]
  %narrow = neuron.indirect %t, %halves
  %strided = neuron.indirect %t, %words<0 + 16, ui32, 0, [2], [2]>
  // CHECK:      %ready = neuron.indirect
  // CHECK-NEXT: penguin.copy %y, %ready<0 + 16, f32, 0, [16], [0]>
  penguin.copy %y, %ready<0 + 16, f32, 0, [16], [0]>
  // CHECK-NEXT: %[[WIDE:.*]] = neuron.alloc : memref<16x1xi32, "sbuf">
  // CHECK-NEXT: penguin.copy %[[WIDE]], %halves
  // CHECK-NEXT: %[[BY_WIDE:.*]] = neuron.indirect %t, %[[WIDE]]
  // CHECK-NEXT: penguin.copy %y, %[[BY_WIDE]]<0 + 16, f32, 0, [16], [0]>
  penguin.copy %y, %narrow<0 + 16, f32, 0, [16], [0]>
  // CHECK-NEXT: %[[DENSE:.*]] = neuron.alloc : memref<16x2xui32, "sbuf">
  // CHECK-NEXT: penguin.copy %[[DENSE]], %words<0 + 16, ui32, 0, [2], [2]>
  // CHECK-NEXT: %[[BY_DENSE:.*]] = neuron.indirect %t, %[[DENSE]]
  // CHECK-NEXT: penguin.copy %y, %[[BY_DENSE]]<0 + 16, f32, 0, [16], [0]>
  penguin.copy %y, %strided<0 + 16, f32, 0, [16], [0]>
  // CHECK-NEXT: %[[BESIDE:.*]] = neuron.alloc : memref<48x2xui32, "sbuf">
  // CHECK-NEXT: penguin.copy %[[BESIDE]][32:48, 0:2], %words[0:16, 0:2]
  // CHECK-NEXT: %[[BY_BESIDE:.*]] = neuron.indirect %t, %[[BESIDE]][32:48, 0:2]
  // CHECK-NEXT: penguin.copy %y, %[[BY_BESIDE]]<32 + 16, f32, 0, [16], [0]>
  penguin.copy %y, %ready<32 + 16, f32, 0, [16], [0]>
  return
}

// A sequencer takes only static addresses, so a transfer applies the offset.
// CHECK-LABEL: @sequencers
func.func @sequencers() {
  %table = neuron.alloc : memref<1x8xi32, "sbuf">
  %r = neuron.register
  %entry = neuron.offset %table, %r, stride = 4
  // CHECK:      %[[IN:staged.*]] = neuron.alloc : memref<1x1xi32, "hbm">
  // CHECK-NEXT: penguin.dma %[[IN]], %entry[0:1, 0:1], dge_mode = hwdge
  // CHECK-NEXT: penguin.register_load(%r), %[[IN]]
  penguin.register_load(%r), %entry[0:1, 0:1]
  // CHECK-NEXT: %[[OUT:.*]] = neuron.alloc : memref<1x1xi32, "hbm">
  // CHECK-NEXT: penguin.register_store(%r), %[[OUT]]
  // CHECK-NEXT: penguin.dma %entry[0:1, 1:2], %[[OUT]], dge_mode = hwdge
  penguin.register_store(%r), %entry[0:1, 1:2]
  // CHECK-NEXT: penguin.register_load(%r), %table[0:1, 0:1]
  penguin.register_load(%r), %table[0:1, 0:1]
  return
}

// CHECK-LABEL: @dma_transposes
func.func @dma_transposes() {
  %a = neuron.alloc : memref<8x8x8x8xf32, "hbm">
  %b = neuron.alloc : memref<16x8xf32, "hbm">
  %x = neuron.alloc : memref<5x2x4x3xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  %r = neuron.register
  // Four dimensions around a run are one too many for a queue. The shortest is unrolled.
  // CHECK:      penguin.dma_transpose %x[0:5, 0:1, 0:4, 0:3], %a<0 + 1, f32, 0, [3, 1, 4, 5], [1024, 128, 16, 2]>
  // CHECK-NEXT: penguin.dma_transpose %x[0:5, 1:2, 0:4, 0:3], %a<0 + 1, f32, 128, [3, 1, 4, 5], [1024, 128, 16, 2]>
  penguin.dma_transpose %x, %a<0 + 1, f32, 0, [3, 2, 4, 5], [1024, 128, 16, 2]>
  // A queue cannot read a register.
  // CHECK-NEXT: %moved = neuron.offset
  // CHECK-NEXT: %staged = neuron.alloc : memref<8x8xf32, "hbm">
  // CHECK-NEXT: penguin.dma %staged, %moved[0:8, 0:8], dge_mode = hwdge
  // CHECK-NEXT: penguin.dma_transpose %y, %staged, dge_mode = none
  %moved = neuron.offset %b, %r, stride = 32
  penguin.dma_transpose %y, %moved[0:8, 0:8]
  return
}
