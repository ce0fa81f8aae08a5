// RUN: EACH -p reuse-weights | filecheck %s

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  bir.matmult %p, %w, %x
  // CHECK: :[[# @LINE + 1]]: error: bir.matmult has a symbolic pattern; run lower-address-kinds before reuse-weights
  bir.matmult %p, %w, %x
  return
}
