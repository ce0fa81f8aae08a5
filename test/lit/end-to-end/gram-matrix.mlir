// RUN: neuron-opt %s -p neuron-pipeline,interpret --arch trn1 | filecheck %s
// RUN: neuron-opt %s -p neuron-pipeline --arch trn2 | neuron-opt -p 'interpret{schedule=3}' | filecheck %s
// RUN: neuron-opt %s -p neuron-pipeline,neuron-pipeline,interpret --arch trn3 | filecheck %s

// The argument counts: its rows are (0, 1, 2) and (3, 4, 5). So a.T @ a has the rows
// (9, 12, 15), (12, 17, 22) and (15, 22, 29). The kernel takes relu(2 * a.T @ a - 24) and row sums.

// CHECK:      // @gram result0: float32[3, 3]
// CHECK-NEXT: 0, 0, 6],
// CHECK-NEXT: [0, 10, 20],
// CHECK-NEXT: [6, 20, 34]]
// CHECK-NEXT: // @gram result1: float32[3]
// CHECK-NEXT: // [6, 30, 60]
func.func @gram(%a: memref<2x3xbf16, "hbm">) -> (memref<3x3xf32, "hbm">, memref<3xf32, "hbm">) {
  %x = neuron.alloc : memref<2x3xbf16, "sbuf">
  %product = neuron.alloc : memref<3x3xf32, "psum">
  %y = neuron.alloc : memref<3x3xf32, "sbuf">
  %bias = neuron.alloc : memref<3x1xf32, "sbuf">
  %sums = neuron.alloc : memref<3x1xf32, "sbuf">
  %out = neuron.alloc : memref<3x3xf32, "hbm">
  %totals = neuron.alloc : memref<3xf32, "hbm">
  nki.dma_copy %x, %a
  nki.nc_matmul %product, %x, %x
  nki.nc_matmul %product, %x, %x
  nki.memset %bias, value = -24.0
  nki.activation %y, %product, op = relu, bias = %bias, reduce_cmd = reset_reduce, reduce_res = %sums
  nki.dma_copy %out, %y
  nki.dma_copy %totals, %sums
  return %out, %totals : memref<3x3xf32, "hbm">, memref<3xf32, "hbm">
}
