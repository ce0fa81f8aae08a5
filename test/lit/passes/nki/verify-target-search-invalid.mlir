// RUN: EACH -p verify-target | filecheck %s

func.func @k() {
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: src 'v' has 4 elements per partition, but nki.max8 takes 8 to 16384
  nki.max8 %v, %v[0:16, 0:4]
  return
}

// -----

func.func @k() {
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'v' is float32, but must be uint16 or uint32
  nki.find_index8 %v, %v, %v
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x513xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: data 'x' has 513 elements per partition, but nki.bn_stats takes 1 to 512
  nki.bn_stats %x[0:8, 0:6], %x
  return
}

// -----

func.func @k() {
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: indices 'v' is float32
  nki.gather %v, %v, %v
  return
}
