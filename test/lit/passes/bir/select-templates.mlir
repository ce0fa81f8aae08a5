// RUN: neuron-opt %s -p select-templates | filecheck %s
// RUN: neuron-opt %s -p select-templates --arch trn3 | filecheck %s --check-prefix TRN3

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %cube = neuron.alloc : memref<8x2x2x2xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // The rank of an operand does not matter.
  // CHECK: bir.tensor_copy {{.*}} templates = [dst: TENSOR4D, src: TENSOR4D]
  // TRN3: bir.tensor_copy {{.*}} templates = [dst: MEM_PATTERN4D, src: MEM_PATTERN4D]
  bir.tensor_copy %x, %cube, engine = vector
  // CHECK-NEXT: templates = [dst: TENSOR3D, moving: TENSOR3D, stationary: TENSOR3D]
  // TRN3-NEXT: templates = [dst: MEM_PATTERN3D, moving: MEM_PATTERN3D, stationary: MEM_PATTERN3D]
  bir.matmult %p, %cube, %x
  // CHECK-NEXT: templates = [dst: TENSOR2D, data0: TENSOR2D, data1: TENSOR2D]
  // TRN3-NEXT: templates = [dst: MEM_PATTERN2D, data0: MEM_PATTERN2D, data1: TENSOR2D]
  bir.tensor_tensor_scan %x, %x, %x, op0 = add, op1 = add
  // CHECK-NEXT: templates = [dst: TENSOR1D]
  // TRN3-NEXT: templates = [dst: TENSOR1D]
  bir.read_accumulator %x[0:8, 0:1], engine = scalar
  return
}
