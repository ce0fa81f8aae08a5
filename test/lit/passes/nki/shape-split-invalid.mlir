// RUN: EACH -p shape-split | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the first stride of an on-chip pattern
  nki.memset %x<f32, 0, [4, 2], [24, 1]>, value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x3xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: a partition of 3 bytes does not split into rows of uint16
  nki.memset %x<ui16, 0, [8, 1], [1, 1]>, value = 0
  return
}
