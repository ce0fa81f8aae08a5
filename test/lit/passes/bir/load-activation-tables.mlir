// RUN: neuron-opt %s -p load-activation-tables,load-activation-tables | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // Set 6 serves the longest run; set 0 would hold exp but not log.
  // CHECK:      bir.load_activation_table set = 6
  // CHECK-NEXT: op = relu
  // CHECK-NEXT: op = exp
  // CHECK-NEXT: op = log
  bir.activation %x, %x, op = relu
  bir.activation %x, %x, op = exp
  bir.activation %x, %x, op = log
  // CHECK-NEXT: bir.load_activation_table set = 10
  // CHECK-NEXT: op = tanh
  // CHECK-NEXT: op = gelu
  bir.activation %x, %x, op = tanh
  bir.activation %x, %x, op = gelu
  // A load that is there already stays as it is.
  // CHECK-NEXT: bir.load_activation_table set = 19
  // CHECK-NEXT: op = sin
  bir.load_activation_table set = 19
  bir.activation %x, %x, op = sin
  return
}

// CHECK-LABEL: @loops
func.func @loops() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %r = neuron.register
  // One set serves this loop and what follows it, so no pass loads it again.
  // CHECK:      bir.load_activation_table set = 6
  // CHECK-NEXT: neuron.loop
  // CHECK-NOT:  bir.load_activation_table
  // CHECK:      op = log
  neuron.loop(%r) {
    bir.activation %x, %x, op = exp
    neuron.next
  }
  bir.activation %x, %x, op = log
  // No set serves this one. After it, the resident set depends on whether it ran.
  // CHECK-NEXT: neuron.loop
  // CHECK-NEXT:   bir.load_activation_table
  // CHECK-NEXT:   op = log
  // CHECK-NEXT:   bir.load_activation_table
  // CHECK-NEXT:   op = gelu
  // CHECK:      bir.load_activation_table
  // CHECK-NEXT: op = gelu
  neuron.loop(%r) {
    bir.activation %x, %x, op = log
    bir.activation %x, %x, op = gelu
    neuron.next
  }
  bir.activation %x, %x, op = gelu
  return
}
