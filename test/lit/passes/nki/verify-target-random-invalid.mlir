// RUN: EACH -p verify-target | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' is float32, but must be int8
  nki.rng %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.rand2 needs trn3 or later
  nki.rand2 %x, max = 1.0
  return
}

// -----

func.func @k() {
  %s = neuron.alloc : memref<8x24xui32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: reading or setting the Vector engine's random state needs trn3
  nki.rand_set_state %s
  return
}
