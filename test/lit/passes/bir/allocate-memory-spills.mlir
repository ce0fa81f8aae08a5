// RUN: neuron-opt %s -p allocate-memory 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=WARNING --input-file %t

// CHECK-LABEL: @sbuf
func.func @sbuf() {
  %a = neuron.alloc : memref<2x20000xf32, "sbuf">
  %b = neuron.alloc : memref<2x20000xf32, "sbuf">
  %c = neuron.alloc : memref<2x20000xf32, "sbuf">
  // Of the three, %a is needed last, so it waits in HBM while %c takes its place.
  // CHECK:      %[[LATER:.*]] = neuron.alloc name = "a", base = [0, 96384]
  // CHECK-NEXT: %[[FIRST:.*]] = neuron.alloc name = "a", base = [0, 16384]
  // CHECK-NEXT: %spilled = neuron.alloc : memref<2x20000xui32, "hbm">
  // CHECK:      %c = neuron.alloc base = [0, 16384]
  // CHECK-NEXT: bir.memset %[[FIRST]]
  // CHECK-NEXT: bir.dma_copy %spilled, %[[FIRST]]
  // CHECK:      bir.reciprocal %c, %b
  // CHECK-NEXT: bir.dma_copy %[[LATER]], %spilled
  // CHECK-NEXT: bir.reciprocal %c, %[[LATER]]
  bir.memset %a, value = 1.0, engine = vector
  bir.memset %b, value = 2.0, engine = vector
  // WARNING: :[[# @LINE + 1]]: warning: SBUF overflows, {{.*}} the 3 tiles live here take 240000 of 212984
  bir.reciprocal %c, %b
  bir.reciprocal %c, %a
  return
}

// CHECK-LABEL: @psum
func.func @psum() {
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  %sum = neuron.alloc : memref<8x8xf32, "psum">
  %all = neuron.alloc : memref<8x4096xf32, "psum">
  bir.matmult %sum, %x, %x
  // CHECK:      bir.tensor_copy %spilled, %
  // CHECK-NEXT: bir.memset %all
  // WARNING: :[[# @LINE + 1]]: warning: PSUM overflows
  bir.memset %all, value = 1.0, engine = vector
  // Only a matmul marks cells as written, so one runs before the partial sum comes back.
  // CHECK:      bir.matmult %[[SUM:[0-9]+]]<{{.*}}>, %anything
  // CHECK-NEXT: bir.tensor_copy %[[SUM]], %spilled
  // CHECK-NEXT: bir.matmult %[[SUM]]<{{.*}}>, %x, %x
  bir.matmult %sum, %x, %x
  return
}

// A copy of a tensor that nothing writes is not stored. It is loaded where it is needed.
// CHECK-LABEL: @reloaded
func.func @reloaded(%x: memref<2x30000xf32, "hbm">) {
  %a = neuron.alloc : memref<2x30000xf32, "sbuf">
  %b = neuron.alloc : memref<2x30000xf32, "sbuf">
  %sum = neuron.alloc : memref<2x1xf32, "sbuf">
  // CHECK-NOT:  bir.dma_copy
  // CHECK:      bir.memset %b
  // CHECK-NEXT: bir.dma_copy %[[A:.*]], %x
  // CHECK-NEXT: bir.tensor_reduce %sum, %[[A]]
  bir.dma_copy %a, %x, dge_mode = hwdge, engine = sync
  bir.memset %b, value = 2.0, engine = vector
  bir.tensor_reduce %sum, %a, op = add, axes = 1
  return
}
