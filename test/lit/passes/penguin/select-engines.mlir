// RUN: neuron-opt %s -p select-engines | filecheck %s --check-prefixes CHECK,TRN2
// RUN: neuron-opt %s -p select-engines --arch trn1 | filecheck %s --check-prefixes CHECK,TRN1

func.func @k(%a: memref<64x64xf32, "hbm">) {
  %x = neuron.alloc : memref<64x64xf32, "sbuf">
  %y = neuron.alloc : memref<64x64xf32, "sbuf">
  %half = neuron.alloc : memref<64x64xbf16, "sbuf">
  %p = neuron.alloc : memref<64x64xf32, "psum">
  // TRN2: penguin.dma %x, %a, dge_mode = hwdge, engine = sync
  // TRN1: penguin.dma %x, %a, dge_mode = none, engine = sync
  penguin.dma %x, %a
  // A cast, or a pattern that no bundle holds, goes to the queue.
  // CHECK-NEXT: penguin.dma %half, %a, dge_mode = none, engine = sync
  penguin.dma %half, %a
  // CHECK-NEXT: dge_mode = none, engine = sync
  penguin.dma %x, %a<0 + 1, f32, 0, [8, 8, 64], [1, 8, 64]>
  // CHECK-NEXT: penguin.dma %x, %a, dge_mode = swdge, engine = gpsimd
  penguin.dma %x, %a, dge_mode = swdge
  // CHECK-NEXT: op = add, engine = vector
  penguin.binary %x, %x, %y, op = add
  // CHECK-NEXT: op = power, engine = gpsimd
  penguin.binary %x, %x, %y, op = power
  // A copy goes to the less busy engine, where the Scalar engine can copy.
  // TRN2-NEXT: penguin.copy %y, %x, engine = scalar
  // TRN1-NEXT: penguin.copy %y, %x, engine = vector
  penguin.copy %y, %x
  // CHECK-NEXT: penguin.fill %y, value = 0.0, engine = gpsimd
  penguin.fill %y, value = 0.0, engine = gpsimd
  // CHECK-NEXT: penguin.transpose %p, %x, engine = tensor
  penguin.transpose %p, %x
  // CHECK-NEXT: penguin.transpose {{.*}}, engine = vector
  penguin.transpose %p[0:32, 0:32], %x[0:32, 0:32]
  return
}

// CHECK-LABEL: @dynamic
func.func @dynamic() {
  %a = neuron.alloc : memref<8x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %half = neuron.alloc : memref<8x8xbf16, "sbuf">
  %r = neuron.register
  // A register op runs wherever its result turns out to be needed.
  // CHECK: penguin.register_move(%r), value = 1{{$}}
  penguin.register_move(%r), value = 1
  %moved = neuron.offset %a, %r, stride = 32
  // A queue cannot read a register, so GpSimd takes what the hardware descriptors cannot.
  // TRN2: penguin.dma %x, %moved, dge_mode = hwdge, engine = sync
  // TRN1: penguin.dma %x, %moved, dge_mode = swdge, engine = gpsimd
  penguin.dma %x, %moved
  // CHECK-NEXT: penguin.dma %moved, %half, dge_mode = swdge, engine = gpsimd
  penguin.dma %moved, %half
  // CHECK-NEXT: penguin.dma %x, %moved, dge_mode = swdge, engine = gpsimd
  penguin.dma %x, %moved, engine = gpsimd
  // CHECK-NEXT: penguin.dma_transpose %x, %a, dge_mode = none, engine = sync
  penguin.dma_transpose %x, %a
  return
}
