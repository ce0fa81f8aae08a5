// RUN: EACH -p verify-target --arch trn3 | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %r = neuron.register
  %odd = neuron.offset %x, %r, stride = 6
  %even = neuron.offset %odd, %r, stride = 8
  // CHECK: :[[# @LINE + 1]]: error: each step of the dynamic offset of dst 'x' is 6 bytes, but must be whole float32
  nki.memset %even, value = 0.0
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %a, %r, stride = 32
  // CHECK: :[[# @LINE + 1]]: error: with dge_mode none a transfer is described before the kernel runs, so it cannot have a dynamic offset
  nki.dma_copy %x, %moved, dge_mode = none
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %a, %r, stride = 32
  // CHECK: :[[# @LINE + 1]]: error: this transfer with a dynamic offset runs on the gpsimd engine, not sync
  nki.dma_copy %x, %moved, engine = sync
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %x, %r, stride = 2
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' of nki.dma_transpose cannot have a dynamic offset
  nki.dma_transpose %moved, %a
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: data 't' of nki.reciprocal cannot be indirect: none of its operands can
  nki.reciprocal %t, %picked<f32, 0, [32, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: data2 't' of nki.tensor_tensor cannot be indirect: only dst or data1 can
  nki.tensor_tensor %t, %t, %picked<f32, 0, [32, 16], [16, 0]>, op = add
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: src 't' of nki.tensor_copy cannot be indirect: the GpSimd engine copies only strided operands
  nki.tensor_copy %t, %picked<f32, 0, [32, 16], [16, 0]>, engine = gpsimd
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: moving 't' of nki.nc_matmul cannot be indirect: that needs tile_position (0, 0)
  nki.nc_matmul %p, %t, %picked<f32, 0, [32, 16], [16, 0]>, tile_position = [32, 0], tile_size = [32, 128]
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: moving 't' of nki.nc_matmul cannot be indirect: a double-row operand is strided
  nki.nc_matmul %p, %t, %picked<f8E5M2, 0, [32, 2, 8], [16, 0, 0]>, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: moving 't' of nki.nc_matmul cannot be indirect: a transpose takes a strided one
  nki.nc_matmul %p, %t, %picked<f32, 0, [32, 16], [16, 0]>, is_transpose
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: src 't' is indirect, so its pattern has a stride of 0
  nki.tensor_copy %t, %picked
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: src 't' has 32 partitions and its index 16, but nki.tensor_copy needs the same multiple of 16 for both
  nki.tensor_copy %t, %picked<f32, 0, [32, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: moving 't' has 16 partitions and its index 16, but nki.nc_matmul needs the same multiple of 32 for both
  nki.nc_matmul %p, %t, %picked<f32, 0, [16, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<48x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i[16:48, 0:1]
  // CHECK: :[[# @LINE + 1]]: error: the index of src 't' must lie on consecutive partitions, from the start of a quadrant, not from 16
  nki.tensor_copy %t, %picked<f32, 0, [32, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<64x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i<0 + 32 step 2, i32, 0, [1], [1]>
  // CHECK: :[[# @LINE + 1]]: error: the index of src 't' must lie on consecutive partitions
  nki.tensor_copy %t, %picked<f32, 0, [32, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<32x17xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: src 't' takes 17 elements, but each 16 partitions of its index list 16
  nki.tensor_copy %t, %picked<f32, 0, [32, 17], [17, 0]>
  return
}
