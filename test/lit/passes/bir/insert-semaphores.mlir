// RUN: neuron-opt %s -p allocate-memory,lower-address-kinds,insert-semaphores | filecheck %s

// CHECK-LABEL: @a_chain
func.func @a_chain(%a: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: bir.dma_copy {{.*}} engine = sync, signal = 8
  bir.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  // Matmuls need not wait for each other, and only what is waited for signals.
  // CHECK-NEXT: bir.matmult {{.*}}>, wait = [8 reaches 16]{{$}}
  // CHECK-NEXT: bir.matmult {{.*}}>, signal = 5
  bir.matmult %p, %x, %x
  bir.matmult %p, %x, %x
  // The matmuls have seen the load, so waiting for them is enough to overwrite %x.
  // CHECK-NEXT: bir.reciprocal {{.*}}>, wait = [5 reaches 1], signal = 6
  bir.reciprocal %x, %p
  // An engine waits for itself.
  // CHECK-NEXT: bir.reciprocal {{.*}}>, wait = [6 reaches 1], signal = 6
  bir.reciprocal %y, %x
  // CHECK-NEXT: bir.dma_copy {{.*}} wait = [6 reaches 2], signal = 9
  bir.dma_copy %a, %y, dge_mode = hwdge, engine = sync
  // CHECK-NEXT: bir.drain wait = [9 reaches 16]
  return
}

// CHECK-LABEL: @order_within_a_queue
func.func @order_within_a_queue(%a: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  bir.dma_copy %x, %a, dge_mode = none, engine = sync
  bir.dma_copy %y, %a, dge_mode = none, engine = sync
  // The second transfer implies the first.
  // CHECK: bir.tensor_tensor {{.*}} wait = [9 reaches 16]{{$}}
  bir.tensor_tensor %x, %x, %y, op = add, engine = vector
  return
}

// CHECK-LABEL: @order_within_an_engine
func.func @order_within_an_engine() {
  %x = neuron.alloc : memref<8x32xf32, "sbuf">
  bir.memset %x[0:8, 0:1], value = 1.0, engine = vector
  bir.memset %x[0:8, 1:2], value = 1.0, engine = vector
  bir.memset %x[0:8, 2:3], value = 1.0, engine = vector
  bir.memset %x[0:8, 3:4], value = 1.0, engine = vector
  bir.memset %x[0:8, 4:5], value = 1.0, engine = vector
  bir.memset %x[0:8, 5:6], value = 1.0, engine = vector
  bir.memset %x[0:8, 6:7], value = 1.0, engine = vector
  bir.memset %x[0:8, 7:8], value = 1.0, engine = vector
  // The first is a whole reorder window back, and the third is not.
  // CHECK:      bir.reciprocal {{.*}}>{{$}}
  // CHECK-NEXT: bir.reciprocal {{.*}} wait = [6 reaches 1]
  bir.reciprocal %x[0:8, 16:17], %x[0:8, 0:1]
  bir.reciprocal %x[0:8, 17:18], %x[0:8, 2:3]
  return
}

// The load of a table takes no place in the window.
// CHECK-LABEL: @table_in_the_window
func.func @table_in_the_window() {
  %x = neuron.alloc : memref<8x32xf32, "sbuf">
  bir.tensor_copy %x[0:8, 0:1], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 1:2], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 2:3], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 3:4], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 4:5], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 5:6], %x[0:8, 31:32], engine = scalar
  bir.tensor_copy %x[0:8, 6:7], %x[0:8, 31:32], engine = scalar
  bir.load_activation_table set = 6
  // CHECK:      bir.load_activation_table
  // CHECK-NEXT: bir.tensor_copy {{.*}} wait = [4 reaches 1]
  bir.tensor_copy %x[0:8, 16:17], %x[0:8, 0:1], engine = scalar
  return
}

// CHECK-LABEL: @ranges
func.func @ranges(%out: memref<64x16xf32, "hbm">) {
  %x = neuron.alloc : memref<64x16xf32, "sbuf">
  %p = neuron.alloc : memref<64x16xf32, "psum">
  // Other bytes or other partitions of SBUF are independent.
  // CHECK:      bir.memset {{.*}} engine = vector{{$}}
  // CHECK-NEXT: bir.memset {{.*}} engine = gpsimd, signal = 3
  // CHECK-NEXT: bir.memset {{.*}} engine = vector, signal = 6
  bir.memset %x[0:32, 0:8], value = 0.0, engine = vector
  bir.memset %x[0:64, 8:16], value = 0.0, engine = gpsimd
  bir.memset %x[32:64, 0:8], value = 0.0, engine = vector
  // So are other columns of an HBM tensor.
  // CHECK-NEXT: bir.dma_copy {{.*}} wait = [6 reaches 1], signal = 8
  // CHECK-NEXT: bir.dma_copy {{.*}} wait = [3 reaches 1], signal = 9
  bir.dma_copy %out[0:64, 0:8], %x[0:64, 0:8], dge_mode = hwdge, engine = sync
  bir.dma_copy %out[0:64, 8:16], %x[0:64, 8:16], dge_mode = hwdge, engine = sync
  // A PSUM bank is one unit.
  // CHECK-NEXT: bir.memset {{.*}} engine = vector, signal = 6
  // CHECK-NEXT: bir.activation {{.*}} wait = [6 reaches 2]
  bir.memset %p[0:32, 0:8], value = 0.0, engine = vector
  bir.activation %p[32:64, 8:16], %p[32:64, 8:16], op = exp
  // CHECK-NEXT: bir.drain wait = [8 reaches 16, 9 reaches 16]
  return
}

// The seventeenth transfer of a queue takes the first one's semaphore, once that has landed.
// CHECK-LABEL: @rotation
func.func @rotation(%a: memref<1x1xf32, "hbm">) {
  %x = neuron.alloc : memref<1x17xf32, "sbuf">
  // CHECK:      engine = sync, signal = 23
  // CHECK-NEXT: engine = sync, wait = [8 reaches 16], signal = 8
  // CHECK-NEXT: bir.drain wait = [8 reaches 32, 9 reaches 16,
  bir.dma_copy %x[0:1, 0:1], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 1:2], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 2:3], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 3:4], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 4:5], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 5:6], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 6:7], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 7:8], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 8:9], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 9:10], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 10:11], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 11:12], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 12:13], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 13:14], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 14:15], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 15:16], %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %x[0:1, 16:17], %a, dge_mode = hwdge, engine = sync
  return
}

// CHECK-LABEL: @written_by_hand
func.func @written_by_hand() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      bir.reciprocal {{.*}}>{{$}}
  // CHECK-NEXT: bir.reciprocal {{.*}}>, wait = [100 reaches 7]
  // CHECK-NEXT: bir.drain{{$}}
  // CHECK-NEXT: func.return
  bir.reciprocal %x, %x
  bir.reciprocal %x, %x, wait = [100 reaches 7]
  bir.drain
  return
}

// A sequencer runs ahead of its own engine, so its loads and stores count on another semaphore.
// CHECK-LABEL: @sequencers
func.func @sequencers(%out: memref<1x1xi32, "hbm">) {
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register engine = vector
  // CHECK:      bir.memset {{.*}} engine = vector, signal = 6
  bir.memset %n, value = 1, engine = vector
  // CHECK-NEXT: bir.register_load{{.*}} engine = vector, wait = [6 reaches 1], signal = 8
  bir.register_load(%r), %n, engine = vector
  // CHECK-NEXT: bir.register_alu{{.*}} engine = vector{{$}}
  bir.register_alu(%r, %r), value = 1, op = add, engine = vector
  // CHECK-NEXT: bir.register_store{{.*}} engine = vector, wait = [8 reaches 1], signal = 8
  bir.register_store(%r), %n, engine = vector
  // CHECK-NEXT: bir.dma_copy {{.*}} wait = [8 reaches 2], signal = 9
  bir.dma_copy %out, %n, dge_mode = hwdge, engine = sync
  // CHECK-NEXT: bir.drain wait = [9 reaches 16]
  return
}

// An indirect operand reads its index, and any part of its tile.
// CHECK-LABEL: @aliases
func.func @aliases(%a: memref<16x1xui32, "hbm">) {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %y = neuron.alloc : memref<16x4xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xui32, "sbuf">
  // CHECK:      bir.memset {{.*}} engine = gpsimd, signal = 3
  bir.memset %x[0:16, 15:16], value = 0.0, engine = gpsimd
  // CHECK-NEXT: bir.dma_copy {{.*}} signal = 8
  bir.dma_copy %i, %a, dge_mode = hwdge, engine = sync
  %picked = neuron.indirect %x, %i
  // CHECK:      bir.tensor_copy {{.*}} wait = [3 reaches 1, 8 reaches 16]
  bir.tensor_copy %y, %picked<0 + 16, f32, 0, [4], [0]>, engine = vector
  return
}
