// RUN: EACH -p allocate-memory | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.fill is not a bir op; run convert-penguin-to-bir before allocate-memory
  penguin.fill %x, value = 0.0
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<1x30000xf32, "sbuf">
  %b = neuron.alloc : memref<1x30000xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: SBUF has no room for tile 'b', {{.*}} the 2 tiles live here take 240000 of 212984
  bir.reciprocal %a, %b
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: tile 't' is placed on bytes 16384 to 16415 of each partition, but PSUM has 16384 usable
  %t = neuron.alloc address = [0, 16384] : memref<8x8xf32, "psum">
  bir.memset %t, value = 0.0, engine = vector
  return
}
