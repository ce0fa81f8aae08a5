// RUN: EACH -p load-activation-tables | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.fill is not a bir op; run convert-penguin-to-bir before load-activation-tables
  penguin.fill %x, value = 0.0
  return
}
