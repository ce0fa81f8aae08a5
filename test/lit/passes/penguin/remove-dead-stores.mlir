// RUN: neuron-opt %s -p remove-dead-stores | filecheck %s
// RUN: neuron-opt %s -p 'neuron-pipeline{before=select-engines}' | filecheck %s --check-prefix=KEPT

// An author's instructions stay unless the pass is asked for.
// KEPT: penguin.copy %unread

// CHECK-LABEL: @stores
// CHECK-NEXT: %x = neuron.alloc
// CHECK-NEXT: %manual = neuron.alloc
// CHECK-NEXT: penguin.fill %x, value = 2.0
// CHECK-NEXT: penguin.fill %x[0:2, 0:1], value = 3.0
// CHECK-NEXT: penguin.fill %manual
// CHECK-NEXT: penguin.dma %a, %x
// CHECK-NEXT: func.return
func.func @stores(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %unread = neuron.alloc : memref<2x2xf32, "sbuf">
  %manual = neuron.alloc address = [0, 0] : memref<2x2xf32, "sbuf">
  penguin.fill %x[0:2, 1:2], value = 1.0
  penguin.fill %x, value = 2.0
  penguin.fill %x[0:2, 0:1], value = 3.0
  penguin.copy %unread, %x
  penguin.fill %manual, value = 4.0
  penguin.dma %a, %x
  penguin.fill %x, value = 5.0
  return
}

// The next iteration reads what the end of the body writes.
// CHECK-LABEL: @carried
// CHECK: penguin.fill %x, value = 1.0
// CHECK: penguin.fill %x, value = 2.0
func.func @carried(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %r = neuron.register
  penguin.fill %x, value = 1.0
  neuron.loop(%r) {
    penguin.dma %a, %x
    penguin.fill %x, value = 2.0
    neuron.next
  }
  return
}
