// RUN: EACH | filecheck %s

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: a loop tests one or two virtual registers
  neuron.loop(%r, %r, %r) {
    neuron.next
  }
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: a step is positive, and goes with a counter and its limit
  neuron.loop(%r) step = 1 {
    neuron.next
  }
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: a step is positive
  neuron.loop(%r, %r) step = 0 {
    neuron.next
  }
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %index = neuron.alloc : memref<8x1xui32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: a vector_offset picks rows of a tensor in HBM
  %rows = neuron.rows %x, %index, stride = 64
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: cores share only HBM
  %x = neuron.get_shared @x : memref<8x16xf32, "sbuf">
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.sendrecv cannot turn float32 into int32
  nki.sendrecv %y, %x, pipe = 0
  return
}
