// RUN: EACH -p order-instructions | filecheck %s

// CHECK-LABEL: @waits_for_a_later_one
func.func @waits_for_a_later_one() {
  %a = neuron.alloc : memref<8x8xf32, "sbuf">
  %b = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      nki.memset %a[0:8, 4:8], value = 3.0
  // CHECK-NEXT: nki.memset %b, value = 2.0, event = 0
  // CHECK-NEXT: nki.memset %a[0:8, 0:4], value = 1.0, after = [0]
  // CHECK-NEXT: nki.reciprocal %a[0:8, 0:4]
  // CHECK-NEXT: nki.tensor_copy %b, %a
  nki.memset %a[0:8, 0:4], value = 1.0, after = [0]
  nki.reciprocal %a[0:8, 0:4], %a[0:8, 0:4]
  nki.memset %a[0:8, 4:8], value = 3.0
  nki.memset %b, value = 2.0, event = 0
  nki.tensor_copy %b, %a
  return
}

// -----

func.func @tiles_at_one_address() {
  %a = neuron.alloc address = [0, 0] : memref<8x8xf32, "sbuf">
  %b = neuron.alloc address = [0, 16] : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: this is to wait for an instruction that cannot run before it
  nki.memset %a, value = 1.0, after = [0]
  nki.memset %b, value = 2.0, event = 0
  return
}

// -----

func.func @unknown_event() {
  %a = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: no instruction has the event 7
  nki.memset %a, value = 1.0, after = [7]
  return
}
