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

// CHECK-LABEL: @sparse_and_folds
func.func @sparse_and_folds() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // A sparse matmul keeps its static templates on trn3, but loads weights as a dense one does.
  // CHECK: templates = [dst: TENSOR3D, moving: TENSOR4D, stationary: TENSOR3D, tags: TENSOR3D]
  // TRN3: bir.matmult_sparse {{.*}} templates = [dst: TENSOR3D, moving: TENSOR4D, stationary: MEM_PATTERN3D, tags: TENSOR3D]
  bir.matmult_sparse %p, %w, %m, %tags, compress_ratio = 2
  // CHECK-NEXT: templates = [dst: TENSOR3D, data: TENSOR3D]
  // TRN3-NEXT: templates = [dst: MEM_PATTERN3D, data: MEM_PATTERN3D]
  bir.tensor_scalar_cumulative %w, %w, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  // CHECK-NEXT: templates = [dst: TENSOR3D, data: TENSOR3D]
  // TRN3-NEXT: templates = [dst: MEM_PATTERN3D, data: MEM_PATTERN3D]
  bir.tensor_scalar_reduce %w, %w, reduce_cmd = reduce, op0 = abs, op1 = add
  return
}

// TRN3-LABEL: @mx
func.func @mx() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // Scales travel in the descriptor of their data.
  // TRN3: bir.quantize_mx {{.*}} templates = [dst: MXMEM_PATTERN1D, src: MEM_PATTERN3D]
  bir.quantize_mx %mx, %x, %s
  // TRN3-NEXT: templates = [dst: MEM_PATTERN3D, moving: MXMEM_PATTERN1D, stationary: MXMEM_PATTERN1D]
  bir.matmult_mx %p, %mx, %mx, %s, %s
  return
}
