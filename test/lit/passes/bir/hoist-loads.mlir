// RUN: neuron-opt %s -p allocate-memory,lower-address-kinds,hoist-loads --arch trn2 | filecheck %s

// The second load no longer waits for the first result, and takes its tile's definition along.
// CHECK-LABEL: @past_a_store
func.func @past_a_store(%a: memref<8x8xf32, "hbm">, %out: memref<8x8xf32, "hbm">) {
  // CHECK:      bir.dma_copy %x
  // CHECK-NEXT: bir.reciprocal
  // CHECK-NEXT: %y = neuron.alloc
  // CHECK-NEXT: bir.dma_copy %y
  // CHECK-NEXT: bir.dma_copy %out
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  bir.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  bir.reciprocal %x, %x
  bir.dma_copy %out, %x, dge_mode = hwdge, engine = sync
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  return
}

// Another engine's store holds nothing up.
// CHECK-LABEL: @other_engine
func.func @other_engine(%a: memref<8x8xf32, "hbm">, %out: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      bir.dma_copy %out
  // CHECK-NEXT: bir.dma_copy %y
  bir.dma_copy %out, %x, dge_mode = swdge, engine = gpsimd
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  return
}

// A load stays behind the last use of its bytes, even by another tile, and so do the loads after it.
// CHECK-LABEL: @bytes_in_use
func.func @bytes_in_use(%a: memref<8x8xf32, "hbm">, %out: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc address = [0, 0] : memref<8x8xf32, "sbuf">
  %y = neuron.alloc address = [0, 28] : memref<8x8xf32, "sbuf">
  %z = neuron.alloc address = [0, 64] : memref<8x8xf32, "sbuf">
  %w = neuron.alloc address = [0, 96] : memref<8x8xf32, "sbuf">
  // CHECK:      bir.dma_copy %out{{.*}}, %x
  // CHECK-NEXT: bir.dma_copy %y
  // CHECK-NEXT: bir.dma_copy %w
  // CHECK-NEXT: bir.dma_copy %out{{.*}}, %z
  bir.dma_copy %out, %x, dge_mode = hwdge, engine = sync
  bir.dma_copy %out, %z, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %w, %a, dge_mode = hwdge, engine = sync
  return
}

// CHECK-LABEL: @reads_what_was_stored
func.func @reads_what_was_stored(%a: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      bir.dma_copy %a
  // CHECK-NEXT: bir.dma_copy %y
  bir.dma_copy %a, %x, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  return
}

// CHECK-LABEL: @eight_at_most
func.func @eight_at_most(%a: memref<8x8xf32, "hbm">, %out: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK-COUNT-8: bir.dma_copy %y
  // CHECK-NEXT:    bir.dma_copy %out
  // CHECK-NEXT:    bir.dma_copy %y
  bir.dma_copy %out, %x, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %a, dge_mode = hwdge, engine = sync
  return
}
