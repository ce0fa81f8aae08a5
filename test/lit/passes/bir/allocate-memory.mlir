// RUN: neuron-opt %s -p allocate-memory | filecheck %s

// Addresses rotate, and come round again once the memory is used up.
// CHECK-LABEL: @rotation
func.func @rotation() {
  // CHECK-NEXT: %a = neuron.alloc base = [0, 16384]
  // CHECK-NEXT: %b = neuron.alloc base = [0, 116384]
  // CHECK-NEXT: %c = neuron.alloc base = [0, 16384]
  %a = neuron.alloc : memref<1x25000xf32, "sbuf">
  %b = neuron.alloc : memref<1x25000xf32, "sbuf">
  %c = neuron.alloc : memref<1x25000xf32, "sbuf">
  bir.memset %a, value = 0.0, engine = vector
  bir.memset %b, value = 0.0, engine = vector
  bir.reciprocal %c, %b
  return
}

// CHECK-LABEL: @around_manual_tiles
func.func @around_manual_tiles() {
  // CHECK-NEXT: %free = neuron.alloc base = [0, 16440]
  %free = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK-NEXT: %pinned = neuron.alloc address = [32, 20], base = [32, 16404]
  %pinned = neuron.alloc address = [32, 20] : memref<8x8xf32, "sbuf">
  // CHECK-NEXT: %p = neuron.alloc base = [0, 2048]
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // CHECK-NEXT: %bank = neuron.alloc address = [0, 0], base = [0, 0]
  %bank = neuron.alloc address = [0, 0] : memref<8x8xf32, "psum">
  bir.memset %free, value = 0.0, engine = vector
  bir.memset %p, value = 0.0, engine = vector
  bir.reciprocal %bank, %pinned
  bir.reciprocal %free, %p
  return
}

// CHECK-LABEL: @only_what_is_accessed
func.func @only_what_is_accessed() {
  // CHECK-NEXT: %unused = neuron.alloc :
  %unused = neuron.alloc : memref<8x1000000xf32, "sbuf">
  // CHECK-NEXT: %huge = neuron.alloc base = [0, -383616]
  %huge = neuron.alloc : memref<8x1000000xf32, "sbuf">
  bir.memset %huge[0:8, 100000:100016], value = 0.0, engine = vector
  return
}

// Rotation would leave %b in the middle, with no room for %c on either side.
// CHECK-LABEL: @packing
func.func @packing() {
  // CHECK-NEXT: %a = neuron.alloc base = [0, 16384]
  %a = neuron.alloc : memref<1x25000xf32, "sbuf">
  // CHECK-NEXT: %b = neuron.alloc base = [0, 16384]
  %b = neuron.alloc : memref<1x2xf32, "sbuf">
  // CHECK-NEXT: %c = neuron.alloc base = [0, 16392]
  %c = neuron.alloc : memref<1x40000xf32, "sbuf">
  bir.memset %a, value = 0.0, engine = vector
  bir.memset %b, value = 0.0, engine = vector
  bir.tensor_scalar %c, %c, op0 = add, operand0 = %b[0:1, 0:1], engine = vector
  return
}
