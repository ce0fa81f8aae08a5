// RUN: EACH -t nki-python | filecheck %s

// CHECK: invalid.mlir:6: error: NKI Python has no way to write penguin.fill; it is printed from the nki level only [unsupported]
func.func @lowered() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  penguin.fill %x, value = 0.0
  return
}

// -----

// CHECK: error: NKI Python has no way to write the operator abs_diff [unsupported]
func.func @operator() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  nki.tensor_tensor %x, %x, %x, op = abs_diff
  return
}

// -----

// CHECK: error: NKI Python has no way to write a counted loop whose body changes its counter or its limit
func.func @steered() {
  %i = neuron.register
  %stop = neuron.register
  neuron.loop(%i, %stop) step = 1 {
    nki.register_move(%stop), value = 0
    neuron.next
  }
  return
}

// -----

// CHECK: error: NKI Python has no way to write a loop whose counter is used outside it
func.func @counted(%n: memref<1xi32, "hbm">) {
  %i = neuron.register
  %stop = neuron.register
  neuron.loop(%i, %stop) step = 1 {
    neuron.next
  }
  nki.register_store(%i), %n
  return
}

// -----

// CHECK: error: this module has no kernel to print; for linalg, run convert-linalg-to-nki [pass-order]
func.func @host() {
  return
}
