// RUN: neuron-opt %s -p shape-split,match-cores | filecheck %s

// The cores agree on the size of what they exchange, but not on its place, or on what else they do.

// CHECK-LABEL: @first
// CHECK:       nki.sendrecv {{.*}}, pipe = 3
// CHECK-NEXT:  nki.core_barrier
func.func @first() attributes {neuron.core = 0} {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  nki.sendrecv %x[0:8, 8:16], %x[0:8, 0:8], pipe = 3
  nki.core_barrier
  return
}

// CHECK-LABEL: @second
// CHECK:       nki.sendrecv {{.*}}, pipe = 3
func.func @second() attributes {neuron.core = 1} {
  %x = neuron.alloc : memref<8x2x4xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  nki.sendrecv %y, %x, pipe = 3
  nki.memset %x, value = 0.0
  nki.core_barrier
  return
}
