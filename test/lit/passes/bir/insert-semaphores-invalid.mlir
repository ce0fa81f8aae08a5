// RUN: EACH -p insert-semaphores | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal has a symbolic pattern; run lower-address-kinds before insert-semaphores
  bir.reciprocal %x, %x
  return
}
