// RUN: neuron-opt %s -p allocate-memory,lower-address-kinds,insert-semaphores | filecheck %s

func.func @fences(%a: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %r = neuron.register
  bir.register_move(%r), value = 1
  // A fence before the loop waits for the load, so the first iteration needs no wait of its own.
  // CHECK:      bir.dma_copy {{.*}} engine = sync, signal = 8
  // CHECK-NEXT: bir.fence wait = [8 reaches 16]
  bir.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  // Every pass counts from zero, and ends in a fence.
  // CHECK-NEXT: neuron.loop(%r, %r_1, %r_2, %r_3, %r_4) {
  // CHECK-NEXT:   bir.reciprocal {{.*}}>, signal = 6
  // CHECK-NEXT:   bir.dma_copy {{.*}} wait = [6 reaches 1], signal = 8
  // CHECK-NEXT:   bir.fence wait = [8 reaches 16]
  // CHECK-NEXT:   neuron.next
  neuron.loop(%r) {
    bir.reciprocal %x, %x
    bir.dma_copy %a, %x, dge_mode = hwdge, engine = sync
    neuron.next
  }
  // CHECK:      bir.dma_copy {{.*}} engine = sync, signal = 8
  // CHECK-NEXT: bir.drain wait = [8 reaches 16]
  bir.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  return
}
