// RUN: neuron-opt %s -p neuron-pipeline,interpret | filecheck %s
// RUN: neuron-opt %s -p 'neuron-pipeline,interpret{schedule=3}' --arch trn3 | filecheck %s

// a[i, j] = 4 i + j and n[i] = i. Each core loads its row, and the two swap. Core 0 then doubles
// what it got n[3] times, and core 1 stores it as it is.

// CHECK:      // @pair result0: float32[2, 4]
// CHECK-NEXT: [32, 40, 48, 56],
// CHECK-NEXT: [0, 1, 2, 3]]
neuron.shared @out : memref<2x4xf32, "hbm">

func.func @pair(%a: memref<2x4xf32, "hbm">, %n: memref<4xi32, "hbm">) -> memref<2x4xf32, "hbm"> attributes {neuron.core = 0} {
  %out = neuron.get_shared @out : memref<2x4xf32, "hbm">
  %x = neuron.alloc : memref<1x4xf32, "sbuf">
  %y = neuron.alloc : memref<1x4xf32, "sbuf">
  %i = neuron.register
  %stop = neuron.register
  nki.dma_copy %x, %a[0:1, 0:4]
  nki.sendrecv %y, %x, pipe = 0
  nki.register_move(%i), value = 0
  nki.register_load(%stop), %n[3:4]
  neuron.loop(%i, %stop) step = 1 {
    nki.tensor_tensor %y, %y, %y, op = add
    neuron.next
  }
  nki.dma_copy %out[0:1, 0:4], %y
  return %out : memref<2x4xf32, "hbm">
}

func.func @other(%a: memref<2x4xf32, "hbm">, %n: memref<4xi32, "hbm">) attributes {neuron.core = 1} {
  %out = neuron.get_shared @out : memref<2x4xf32, "hbm">
  %x = neuron.alloc : memref<1x4xf32, "sbuf">
  %y = neuron.alloc : memref<1x4xf32, "sbuf">
  nki.dma_copy %x, %a[1:2, 0:4]
  nki.sendrecv %y, %x, pipe = 0
  nki.dma_copy %out[1:2, 0:4], %y
  return
}
