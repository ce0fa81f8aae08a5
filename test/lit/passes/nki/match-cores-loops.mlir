// RUN: neuron-opt %s -p match-cores --arch trn2 2>&1 | filecheck %s

func.func @k() attributes {neuron.core = 0} {
  %x = neuron.alloc : memref<8x4xf32, "sbuf">
  return
}

func.func @k.core1() attributes {neuron.core = 1} {
  %more = neuron.register
  nki.register_move(%more), value = 0
  // CHECK: :[[# @LINE + 1]]: warning: this dynamic loop has no counterpart on the other core
  neuron.loop(%more) {
    neuron.next
  }
  return
}
