// RUN: neuron-opt %s -p allocate-memory,mark-accumulation-groups 2> %t | filecheck %s --check-prefixes CHECK,TRN2
// RUN: filecheck %s --check-prefix WARNING --input-file %t
// RUN: neuron-opt %s -p allocate-memory,mark-accumulation-groups --arch trn3 | filecheck %s --check-prefixes CHECK,TRN3

// CHECK-LABEL: @one_group_after_another
func.func @one_group_after_another() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK:      bir.matmult %p, %x, %x, group = first
  // CHECK-NEXT: bir.matmult %p, %x, %x, group = middle
  // CHECK-NEXT: bir.matmult %p, %x, %x, group = last
  // CHECK-NEXT: bir.matmult %p, %x, %x, group = single
  bir.matmult %p, %x, %x
  bir.matmult %p, %x, %x, accumulate = true
  bir.matmult %p, %x, %x
  bir.matmult %p, %x, %x, accumulate = false
  return
}

// CHECK-LABEL: @two_groups_in_one_bank
func.func @two_groups_in_one_bank() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // CHECK: bir.matmult %p[0:8, 0:8], %x, %x, group = first
  bir.matmult %p[0:8, 0:8], %x, %x
  // A later first write finds unmarked cells, and needs no flag to overwrite them.
  // CHECK-NEXT: bir.matmult %p[0:8, 8:16], %x, %x, group = last
  bir.matmult %p[0:8, 8:16], %x, %x
  // Starting again would break the other group.
  // CHECK-NEXT: bir.memset %p[0:8, 8:16], value = 0.0
  // CHECK-NEXT: bir.matmult %p[0:8, 8:16], %x, %x, group = last
  bir.matmult %p[0:8, 8:16], %x, %x, accumulate = false
  // CHECK-NEXT: bir.matmult %p[0:8, 0:8], %x, %x, group = last
  bir.matmult %p[0:8, 0:8], %x, %x
  return
}

// CHECK-LABEL: @other_partitions_and_other_tiles_start_afresh
func.func @other_partitions_and_other_tiles_start_afresh() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc address = [0, 0] : memref<40x8xf32, "psum">
  %q = neuron.alloc address = [0, 0] : memref<40x8xf32, "psum">
  // CHECK:      group = first
  // CHECK-NEXT: group = single
  // CHECK-NEXT: group = last
  // CHECK-NEXT: bir.matmult %q[0:8, 0:8], %x, %x, group = single
  bir.matmult %p[0:8, 0:8], %x, %x
  bir.matmult %p[32:40, 0:8], %x, %x
  bir.matmult %p[0:8, 0:8], %x, %x
  bir.matmult %q[0:8, 0:8], %x, %x
  return
}

// CHECK-LABEL: @preset
func.func @preset() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  bir.memset %p, value = 0.0, engine = vector
  // TRN2: group = single
  // TRN3: group = onto_last
  // WARNING: :[[# @LINE + 1]]: warning: accumulating onto PSUM that no matmul wrote is undefined on trn2
  bir.matmult %p, %x, %x, accumulate = true
  return
}

// CHECK-LABEL: @dynamic_destination
func.func @dynamic_destination() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  %r = neuron.register
  %moved = neuron.offset %p, %r, stride = 32
  // CHECK:      bir.matmult %moved[0:8, 0:8], %x, %x, group = first
  bir.matmult %moved[0:8, 0:8], %x, %x
  // Whether these meet is for the marks to tell at run time, so none may clear them.
  // CHECK-NEXT: bir.matmult %p[0:8, 8:16], %x, %x, group = middle
  bir.matmult %p[0:8, 8:16], %x, %x
  // CHECK-NEXT: bir.matmult %moved[0:8, 0:8], %x, %x, group = last
  bir.matmult %moved[0:8, 0:8], %x, %x
  return
}

// CHECK-LABEL: @dynamic_overwrite
func.func @dynamic_overwrite() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  %r = neuron.register
  %moved = neuron.offset %p, %r, stride = 32
  // CHECK:      bir.matmult %p[0:8, 0:8], %x, %x, group = first
  bir.matmult %p[0:8, 0:8], %x, %x
  // It may land beside the live group, so it zeroes its own cells and starts nothing.
  // CHECK-NEXT: bir.memset %moved[0:8, 0:8], value = 0.0
  // CHECK-NEXT: bir.matmult %moved[0:8, 0:8], %x, %x, group = middle
  bir.matmult %moved[0:8, 0:8], %x, %x, accumulate = false
  // CHECK-NEXT: bir.matmult %p[0:8, 0:8], %x, %x, group = last
  bir.matmult %p[0:8, 0:8], %x, %x
  return
}

// CHECK-LABEL: @grouped_by_hand
func.func @grouped_by_hand() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK:      group = single
  // CHECK-NEXT: group = middle
  bir.matmult %p, %x, %x, group = single
  bir.matmult %p, %x, %x, group = middle
  return
}

// CHECK-LABEL: @sums_in_a_loop
func.func @sums_in_a_loop() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  %r = neuron.register
  // The zeros come before anything that the tile holds.
  // CHECK:      bir.memset %p[0:8, 0:8], value = 0.0
  // CHECK-NEXT: bir.memset %p[0:8, 8:16], value = 5.0
  // CHECK-NEXT: neuron.loop
  // CHECK-NEXT: bir.matmult %p[0:8, 0:8], %x, %x, group = middle
  bir.memset %p[0:8, 8:16], value = 5.0, engine = vector
  neuron.loop(%r) {
    bir.matmult %p[0:8, 0:8], %x, %x
    neuron.next
  }
  return
}
