// RUN: not xdsl-opt %s -p neuron-pipeline 2>&1 | filecheck %s

// CHECK-NOT: Traceback
// CHECK:     error: a tile of shape (129, 2) has 129 partitions
func.func @k(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<129x2xf32, "sbuf">
  return
}
