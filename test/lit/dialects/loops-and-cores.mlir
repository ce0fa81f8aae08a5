// RUN: ROUNDTRIP

// CHECK: neuron.shared @out : memref<8x16xf32, "hbm">
neuron.shared @out : memref<8x16xf32, "hbm">

// CHECK-LABEL: @loops
func.func @loops(%table: memref<100x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %index = neuron.alloc : memref<8x2xui32, "sbuf">
  %i = neuron.register
  %stop = neuron.register
  // CHECK:      neuron.loop(%i, %stop) step = 2 {
  // CHECK-NEXT:   neuron.loop(%stop) attributes {note} {
  // CHECK-NEXT:     %rows = neuron.rows %table, %index[0:8, 1:2], stride = 64
  // CHECK-NEXT:     nki.dma_copy %x, %rows<f32, 0, [8, 16], [0, 1]>, skips
  // CHECK-NEXT:     neuron.next
  // CHECK-NEXT:   }
  // CHECK-NEXT:   neuron.next
  neuron.loop(%i, %stop) step = 2 {
    neuron.loop(%stop) attributes {note} {
      %rows = neuron.rows %table, %index[0:8, 1:2], stride = 64
      nki.dma_copy %x, %rows<f32, 0, [8, 16], [0, 1]>, skips
      neuron.next
    }
    neuron.next
  }
  return
}

// CHECK-LABEL: func.func @meetings() attributes {neuron.core = 0
func.func @meetings() attributes {neuron.core = 0} {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK:      %out = neuron.get_shared @out : memref<8x16xf32, "hbm">
  %out = neuron.get_shared @out : memref<8x16xf32, "hbm">
  // CHECK-NEXT: nki.core_barrier{{$}}
  // CHECK-NEXT: nki.sendrecv %y, %x, pipe = 1
  nki.core_barrier
  nki.sendrecv %y, %x, pipe = 1
  // CHECK-NEXT: penguin.core_barrier{{$}}
  // CHECK-NEXT: penguin.exchange %y, %x, pipe = 2
  penguin.core_barrier
  penguin.exchange %y, %x, pipe = 2
  // CHECK-NEXT: bir.core_barrier{{$}}
  // CHECK-NEXT: bir.sendrecv %y, %x, pipe = 3, remote = [0, 16384]
  // CHECK-NEXT: bir.fence wait = [8 reaches 16]
  bir.core_barrier
  bir.sendrecv %y, %x, pipe = 3, remote = [0, 16384]
  bir.fence wait = [8 reaches 16]
  return
}

func.func @other() attributes {neuron.core = 1} {
  nki.core_barrier
  return
}
