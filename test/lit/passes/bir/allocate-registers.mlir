// RUN: neuron-opt %s -p allocate-registers | filecheck %s

// CHECK-LABEL: @reuse
func.func @reuse() {
  // CHECK-NEXT: %a = neuron.register id = 0, engine = sync
  %a = neuron.register engine = sync
  // CHECK-NEXT: %b = neuron.register id = 1, engine = sync
  %b = neuron.register engine = sync
  // CHECK-NEXT: %after_a = neuron.register id = 0, engine = sync
  %after_a = neuron.register engine = sync
  // CHECK-NEXT: %elsewhere = neuron.register id = 0, engine = vector
  %elsewhere = neuron.register engine = vector
  // CHECK-NEXT: %unused = neuron.register engine = sync{{$}}
  %unused = neuron.register engine = sync
  bir.register_move(%a), value = 1, engine = sync
  bir.register_move(%b, %a), engine = sync
  bir.register_move(%elsewhere), value = 2, engine = vector
  bir.register_move(%after_a, %b), engine = sync
  return
}

// An address is live until the instruction that uses it.
// CHECK-LABEL: @addresses
func.func @addresses() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      %address = neuron.register id = 0, engine = vector
  %address = neuron.register engine = vector
  // CHECK-NEXT: %other = neuron.register id = 1, engine = vector
  %other = neuron.register engine = vector
  bir.register_move(%address), value = 16384, engine = vector
  %here = bir.at_register %x, %address
  bir.register_move(%other), value = 0, engine = vector
  bir.reciprocal %x, %here
  return
}

// A number that is given is taken for the whole kernel.
// CHECK-LABEL: @by_hand
func.func @by_hand() {
  // CHECK-NEXT: %early = neuron.register id = 1, engine = sync
  %early = neuron.register engine = sync
  // CHECK-NEXT: %fixed = neuron.register id = 0, engine = sync
  %fixed = neuron.register id = 0, engine = sync
  bir.register_move(%early), value = 1, engine = sync
  bir.register_move(%fixed), value = 2, engine = sync
  return
}
