// RUN: EACH -p lower-address-kinds | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal uses a tile that has no address; run allocate-memory before lower-address-kinds
  bir.reciprocal %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16386] : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: a tile at byte 16386 is not aligned for float32
  bir.reciprocal %x, %x
  return
}
