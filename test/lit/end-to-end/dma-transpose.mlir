// RUN: neuron-opt %s -p neuron-pipeline,interpret --arch trn2 | filecheck %s
// RUN: neuron-opt %s -p 'neuron-pipeline,interpret{schedule=3}' --arch trn3 | filecheck %s

// a[i, j] = 3 i + j, so the result has 3 j + i at [i, j].

// CHECK:      // @matrix result0: float32[3, 2]
// CHECK-NEXT: [0, 3],
// CHECK-NEXT: [1, 4],
// CHECK-NEXT: [2, 5]]
func.func @matrix(%a: memref<2x3xf32, "hbm">) -> memref<3x2xf32, "hbm"> {
  %x = neuron.alloc : memref<3x2xf32, "sbuf">
  %out = neuron.alloc : memref<3x2xf32, "hbm">
  nki.dma_transpose %x, %a
  nki.dma_copy %out, %x
  return %out : memref<3x2xf32, "hbm">
}

// From SBUF, and with a middle dimension that stays: x[i, j, k] = 6 i + 3 j + k lands at [k, j, i].

// CHECK:      // @cube result0: int16[3, 4]
// CHECK-NEXT: [0, 6, 3, 9],
// CHECK-NEXT: [1, 7, 4, 10],
// CHECK-NEXT: [2, 8, 5, 11]]
func.func @cube(%a: memref<2x2x3xi16, "hbm">) -> memref<3x4xi16, "hbm"> {
  %x = neuron.alloc : memref<2x2x3xi16, "sbuf">
  %y = neuron.alloc : memref<3x2x2xi16, "sbuf">
  %out = neuron.alloc : memref<3x4xi16, "hbm">
  nki.dma_copy %x, %a
  nki.dma_transpose %y, %x
  nki.dma_copy %out, %y
  return %out : memref<3x4xi16, "hbm">
}
