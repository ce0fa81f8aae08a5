// RUN: neuron-opt %s -p 'unroll-loops{copies=2},unroll-loops' | filecheck %s

// CHECK-LABEL: @counted
// CHECK:       penguin.register_alu(%limit, %n), value = -2147483644, op = maximum, signed
// CHECK-NEXT:  penguin.register_alu(%limit, %limit), value = 4, op = subtract, signed
// CHECK-NEXT:  neuron.loop(%i, %limit) step = 4, copies = 2 {
// CHECK-NEXT:    neuron.alloc
// CHECK-NEXT:    penguin.dma
// CHECK-NEXT:    penguin.register_alu(%i, %i), value = 4, op = add, signed
// CHECK-NEXT:    neuron.alloc
// CHECK-NEXT:    penguin.dma
// CHECK-NEXT:    neuron.next
// CHECK-NEXT:  }
// CHECK-NEXT:  neuron.loop(%i, %n) step = 4, left_by = 2 {
func.func @counted(%a: memref<8x8xf32, "hbm">) {
  %i = neuron.register
  %n = neuron.register
  neuron.loop(%i, %n) step = 4 {
    %x = neuron.alloc : memref<8x8xf32, "sbuf">
    penguin.dma %x, %a
    neuron.next
  }
  return
}

// A loop that is known to run once needs no twin.
// CHECK-LABEL: @once
// CHECK-NOT:   copies
func.func @once(%a: memref<8x8xf32, "hbm">) {
  %i = neuron.register
  %n = neuron.register
  penguin.register_move(%i), value = 3
  penguin.register_move(%n), value = 5
  neuron.loop(%i, %n) step = 4 {
    %x = neuron.alloc : memref<8x8xf32, "sbuf">
    penguin.dma %x, %a
    neuron.next
  }
  return
}

// A body that moves its own limit, and a loop without a count, stay as they are.
// CHECK-LABEL: @uncounted
// CHECK-NOT:   copies
func.func @uncounted() {
  %i = neuron.register
  %n = neuron.register
  neuron.loop(%i, %n) step = 1 {
    penguin.register_move(%n), value = 0
    neuron.next
  }
  neuron.loop(%n) {
    penguin.register_move(%i), value = 0
    neuron.next
  }
  return
}
