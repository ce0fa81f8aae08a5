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

// CHECK-LABEL: @around_physical_patterns
func.func @around_physical_patterns() {
  // CHECK-NEXT: %free = neuron.alloc base = [0, 16448]
  %free = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK-NEXT: %placed = neuron.alloc :
  %placed = neuron.alloc : memref<8x16xf32, "sbuf">
  bir.reciprocal %free, %placed physical<0 + 8, f32, 0x4000, [16], [1]>
  return
}

// %taker reads what %giver left, so those bytes are taken while neither is live.
// CHECK-LABEL: @handed_over
func.func @handed_over() {
  %giver = neuron.alloc address = [0, 0] : memref<8x16xf32, "sbuf">
  %taker = neuron.alloc address = [0, 0] : memref<8x16xf32, "sbuf">
  // CHECK: %between = neuron.alloc base = [0, 16448]
  %between = neuron.alloc : memref<8x16xf32, "sbuf">
  bir.memset %giver, value = 0.0, engine = vector
  bir.memset %between, value = 0.0, engine = vector
  bir.reciprocal %taker, %taker
  return
}

// CHECK-LABEL: @not_handed_over
func.func @not_handed_over() {
  %first = neuron.alloc address = [0, 0] : memref<8x16xf32, "sbuf">
  %second = neuron.alloc address = [0, 0] : memref<8x16xf32, "sbuf">
  // CHECK: %between = neuron.alloc base = [0, 16384]
  %between = neuron.alloc : memref<8x16xf32, "sbuf">
  bir.memset %first, value = 0.0, engine = vector
  bir.memset %between, value = 0.0, engine = vector
  bir.memset %second, value = 0.0, engine = vector
  bir.reciprocal %second, %second
  return
}

// In order of use, %b lands above %a and leaves no gap for %c even when packed.
// CHECK-LABEL: @largest_first
func.func @largest_first() {
  // CHECK-NEXT: %a = neuron.alloc base = [0, 16384]
  %a = neuron.alloc : memref<1x25000xf32, "sbuf">
  // CHECK-NEXT: %b = neuron.alloc base = [0, 176384]
  %b = neuron.alloc : memref<1x2xf32, "sbuf">
  // CHECK-NEXT: %c = neuron.alloc base = [0, 16384]
  %c = neuron.alloc : memref<1x40000xf32, "sbuf">
  bir.memset %a, value = 0.0, engine = vector
  bir.reciprocal %b, %a[0:1, 0:2]
  bir.tensor_scalar %c, %c, op0 = add, operand0 = %b[0:1, 0:1], engine = vector
  return
}

// A dynamic offset may reach bytes that no pattern names.
// CHECK-LABEL: @whole_tile_for_an_alias
func.func @whole_tile_for_an_alias() {
  %r = neuron.register
  // CHECK: %table = neuron.alloc base = [0, 16384]
  %table = neuron.alloc : memref<8x64xf32, "sbuf">
  // CHECK-NEXT: %next = neuron.alloc base = [0, 16640]
  %next = neuron.alloc : memref<8x4xf32, "sbuf">
  %moved = neuron.offset %table, %r, stride = 16
  bir.reciprocal %moved[0:8, 0:4], %next
  return
}
