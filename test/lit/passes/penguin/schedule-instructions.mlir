// RUN: neuron-opt %s -p select-engines,schedule-instructions | filecheck %s

// The load that the long chain needs goes first, and each tile is allocated where it is first used.
// CHECK-LABEL: @critical_path
// CHECK-NEXT:  %x = neuron.alloc
// CHECK-NEXT:  penguin.dma %x,
// CHECK:       penguin.dma %w,
func.func @critical_path(%a: memref<128x16384xf32, "hbm">) {
  %w = neuron.alloc : memref<128x16384xf32, "sbuf">
  %x = neuron.alloc : memref<128x1024xf32, "sbuf">
  penguin.dma %w, %a
  penguin.dma %x, %a[0:128, 0:1024]
  penguin.reciprocal %x, %x
  penguin.reciprocal %x, %x
  penguin.reciprocal %x, %x
  return
}

// The same, but its author has ordered the loads.
// CHECK-LABEL: @ordered
// CHECK:       penguin.dma %w,
// CHECK:       penguin.dma %x,
func.func @ordered(%a: memref<128x16384xf32, "hbm">) {
  %w = neuron.alloc : memref<128x16384xf32, "sbuf">
  %x = neuron.alloc : memref<128x1024xf32, "sbuf">
  penguin.dma %w, %a, event = 0
  penguin.dma %x, %a[0:128, 0:1024], after = [0]
  penguin.reciprocal %x, %x
  penguin.reciprocal %x, %x
  return
}

// Functions of one table come together, and a read stays with its fold.
// CHECK-LABEL: @tables
// CHECK:       penguin.activate {{.*}} op = exp, reduce_cmd
// CHECK-NEXT:  neuron.alloc
// CHECK-NEXT:  penguin.read_accumulator
// CHECK-NEXT:  penguin.activate {{.*}} op = exp
// CHECK-NEXT:  penguin.activate {{.*}} op = sqrt
// CHECK-NEXT:  penguin.activate {{.*}} op = sqrt
func.func @tables() {
  %x = neuron.alloc : memref<8x32xf32, "sbuf">
  %s = neuron.alloc : memref<8x1xf32, "sbuf">
  penguin.activate %x[0:8, 0:8], %x[0:8, 0:8], op = exp, reduce_cmd = reset_reduce
  penguin.read_accumulator %s, engine = scalar
  penguin.activate %x[0:8, 8:16], %x[0:8, 8:16], op = sqrt
  penguin.activate %x[0:8, 16:24], %x[0:8, 16:24], op = exp
  penguin.activate %x[0:8, 24:32], %x[0:8, 24:32], op = sqrt
  return
}
