// RUN: neuron-opt %s -p shape-split,convert-nki-to-penguin,broadcast-via-matmul | filecheck %s

// CHECK-LABEL: @for_arithmetic
// CHECK:       penguin.fill %ones, value = 1.0
// CHECK-NEXT:  %broadcast = neuron.alloc : memref<128x64xf32, "psum">
// CHECK-NEXT:  penguin.matmul %broadcast, %ones, %row, accumulate = false
// CHECK-NEXT:  penguin.binary %x, %x, %broadcast, op = add
func.func @for_arithmetic() {
  %row = neuron.alloc : memref<1x64xf32, "sbuf">
  %x = neuron.alloc : memref<128x64xf32, "sbuf">
  %wide = neuron.alloc : memref<128x64xf32, "sbuf">
  nki.dma_copy %wide, %row<f32, 0, [128, 64], [0, 1]>
  nki.tensor_tensor %x, %x, %wide, op = add
  return
}

// A store cannot read PSUM, and an instruction reads only one operand there.
// CHECK-LABEL: @for_other_readers
// CHECK-NOT:   penguin.matmul
func.func @for_other_readers(%out: memref<128x64xf32, "hbm">) {
  %row = neuron.alloc : memref<1x64xf32, "sbuf">
  %p = neuron.alloc : memref<128x64xf32, "psum">
  %stored = neuron.alloc : memref<128x64xf32, "sbuf">
  %added = neuron.alloc : memref<128x64xf32, "sbuf">
  nki.dma_copy %stored, %row<f32, 0, [128, 64], [0, 1]>
  nki.dma_copy %out, %stored
  nki.dma_copy %added, %row<f32, 0, [128, 64], [0, 1]>
  nki.tensor_tensor %p, %p, %added, op = add
  return
}

// The Tensor engine would take longer than the transfer does.
// CHECK-LABEL: @wide
// CHECK-NOT:   penguin.matmul
func.func @wide() {
  %row = neuron.alloc : memref<1x2048xbf16, "sbuf">
  %x = neuron.alloc : memref<128x2048xbf16, "sbuf">
  %wide = neuron.alloc : memref<128x2048xbf16, "sbuf">
  nki.dma_copy %wide, %row<bf16, 0, [128, 2048], [0, 1]>
  nki.tensor_tensor %x, %x, %wide, op = add
  nki.tensor_tensor %x, %x, %wide, op = add
  nki.tensor_tensor %x, %x, %wide, op = add
  return
}

// SBUF has no room for the ones.
// CHECK-LABEL: @full
// CHECK-NOT:   penguin.matmul
func.func @full() {
  %x = neuron.alloc : memref<128x53000xf32, "sbuf">
  %wide = neuron.alloc : memref<128x8xf32, "sbuf">
  nki.memset %x, value = 0.0
  nki.dma_copy %wide, %x<f32, 0, [128, 8], [0, 1]>
  nki.tensor_tensor %x[0:128, 0:8], %x[0:128, 0:8], %wide, op = add
  return
}
