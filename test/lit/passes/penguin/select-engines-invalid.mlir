// RUN: EACH -p select-engines | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.memset is not a penguin op; run convert-nki-to-penguin before select-engines
  nki.memset %x, value = 0.0
  return
}
