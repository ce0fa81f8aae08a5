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
