// RUN: neuron-opt %s -p neuron-pipeline,interpret --arch trn1 | filecheck %s
// RUN: neuron-opt %s -p 'neuron-pipeline,interpret{schedule=3}' --arch trn3 | filecheck %s

// The argument's rows are (0, ..., 5) and (6, ..., 11). The kernel takes running sums of 2 * a,
// from 100, in three links. A memset on the same engine comes before the last.

// CHECK:      // @scan result0: float32[2, 6]
// CHECK-NEXT: [100, 102, 106, 112, 120, 130],
// CHECK-NEXT: [112, 126, 142, 160, 180, 202]]
func.func @scan(%a: memref<2x6xf32, "hbm">) -> memref<2x6xf32, "hbm"> {
  %x = neuron.alloc : memref<2x6xf32, "sbuf">
  %y = neuron.alloc : memref<2x6xf32, "sbuf">
  %two = neuron.alloc : memref<2x1xf32, "sbuf">
  %out = neuron.alloc : memref<2x6xf32, "hbm">
  nki.dma_copy %x, %a
  nki.tensor_scalar_cumulative %y[0:2, 0:2], %x[0:2, 0:2], reduce_cmd = load_reduce, initial = 100.0, op0 = multiply, operand0 = 2.0, op1 = add
  nki.tensor_scalar_cumulative %y[0:2, 2:4], %x[0:2, 2:4], reduce_cmd = reduce, op0 = multiply, operand0 = 2.0, op1 = add
  nki.memset %two, value = 2.0, engine = vector
  nki.tensor_scalar_cumulative %y[0:2, 4:6], %x[0:2, 4:6], reduce_cmd = reduce, op0 = multiply, operand0 = %two, op1 = add
  nki.dma_copy %out, %y
  return %out : memref<2x6xf32, "hbm">
}
