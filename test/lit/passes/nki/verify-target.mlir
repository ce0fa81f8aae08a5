// RUN: neuron-opt %s --arch trn3 -p verify-target | filecheck %s
// RUN: not neuron-opt %s --arch trn2 -p verify-target 2>&1 | filecheck %s --check-prefix TRN2
// RUN: not neuron-opt %s --arch trn1 -p verify-target 2>&1 | filecheck %s --check-prefix TRN1

// CHECK: neuron.arch = "trn3"
func.func @k() {
  %x = neuron.alloc : memref<8x16xbf16, "sbuf">
  %p = neuron.alloc : memref<16x16xbf16, "psum">
  // TRN1: :[[# @LINE + 1]]: error: tensor_copy on the Scalar engine needs trn2 or later, but the target is trn1
  nki.tensor_copy %x, %x, engine = scalar
  // CHECK: nki.nc_matmul %p, %x, %x
  // TRN2: :[[# @LINE + 1]]: error: a bfloat16 matmul result needs trn3 or later, but the target is trn2
  nki.nc_matmul %p, %x, %x
  return
}

// CHECK-LABEL: @near_the_limits
func.func @near_the_limits() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %odd = neuron.alloc : memref<8x15xbf16, "sbuf">
  %a = neuron.alloc : memref<4x4x128xbf16, "hbm">
  %flipped = neuron.alloc : memref<128x4x4xbf16, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %picked = neuron.indirect %t, %i
  // CHECK: nki.tensor_tensor %t, %picked
  nki.tensor_tensor %t, %picked<f32, 0, [32, 16], [16, 0]>, %t, op = add
  // Short tiles without an address may stand for any position.
  // CHECK-NEXT: nki.nc_matmul
  nki.nc_matmul %p, %t, %t, tile_position = [96, 64], tile_size = [32, 64]
  // Only a sum needs pairs.
  // CHECK-NEXT: nki.exponential
  nki.exponential %odd, %odd
  // CHECK-NEXT: nki.dma_transpose
  nki.dma_transpose %flipped, %a, dge_mode = hwdge
  return
}
