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

// -----

func.func @k() {
  %n = neuron.alloc base = [0, 20480] : memref<1x1xi32, "sbuf">
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: this reads a register before it is set
  bir.register_store(%r), %n
  bir.register_move(%r), value = 1
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xf32, "sbuf">
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: this reads a register before it is set
  %moved = neuron.offset %x, %r, stride = 4
  bir.reciprocal %x, %moved
  return
}

// -----

func.func @k() {
  %n = neuron.alloc base = [0, 20480] : memref<1x1xi32, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %n, %r, stride = 4
  // CHECK: :[[# @LINE + 1]]: error: bir.register_load cannot take a dynamic offset; run legalize-shapes
  bir.register_load(%r), %moved
  return
}
