// RUN: neuron-opt %s -p track-psum-sums,track-psum-sums 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix WARNING --input-file %t

// CHECK-LABEL: @nothing_but_sums
// CHECK-NOT:   unsummed
func.func @nothing_but_sums() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %r = neuron.register
  bir.memset %p, value = 0.0, engine = vector
  neuron.loop(%r) {
    bir.matmult %p, %x, %x
    neuron.next
  }
  bir.tensor_copy %p, %x, engine = vector
  return
}

// CHECK-LABEL: @preset_is_dropped
func.func @preset_is_dropped() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  bir.tensor_copy %p, %x, engine = vector
  // CHECK: bir.matmult %p, %x, %x, accumulate = false
  // WARNING: :[[# @LINE + 1]]: warning: this first matmul into dst 'p' overwrites what was put there
  bir.matmult %p, %x, %x
  // WARNING-NOT: warning:
  return
}

// CHECK-LABEL: @preset_is_read_in_the_loop
func.func @preset_is_read_in_the_loop() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  %r = neuron.register
  // CHECK:      bir.memset %[[MASK:unsummed]], value = 1,
  // CHECK-NEXT: bir.memset %p, value = 5.0
  bir.memset %p, value = 5.0, engine = vector
  neuron.loop(%r) {
    bir.tensor_copy %x, %p[0:8, 0:8], engine = vector
    bir.tensor_copy %x, %p[0:8, 8:16], engine = vector
    // CHECK:      %[[PICKS:\w+]] = neuron.offset %[[MASK]], %r
    // CHECK:      bir.memset_predicated %[[DST:\w+]][0:8, 0:8], %[[PICKS]][0:8, 0:8], value = 0.0
    // CHECK-NEXT: bir.memset %[[PICKS]][0:8, 0:8], value = 0,
    // CHECK-NEXT: bir.matmult %[[DST]][0:8, 0:8], %x, %x, zeroed
    // CHECK-NEXT: neuron.next
    %moved = neuron.offset %p, %r, stride = 4
    bir.matmult %moved[0:8, 0:8], %x, %x
    neuron.next
  }
  return
}

// CHECK-LABEL: @another_tile_at_its_address
func.func @another_tile_at_its_address() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc address = [0, 0] : memref<8x8xf32, "psum">
  %q = neuron.alloc address = [0, 0] : memref<8x8xf32, "psum">
  %r = neuron.register
  bir.memset %q, value = 5.0, engine = vector
  neuron.loop(%r) {
    // CHECK: bir.matmult %p, %x, %x, zeroed
    bir.matmult %p, %x, %x
    neuron.next
  }
  bir.tensor_copy %x, %q, engine = vector
  return
}
