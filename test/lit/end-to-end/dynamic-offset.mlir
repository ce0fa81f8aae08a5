// RUN: neuron-opt %s -p neuron-pipeline,interpret --arch trn1 | filecheck %s
// RUN: neuron-opt %s -p 'neuron-pipeline,interpret{schedule=3}' --arch trn2 | filecheck %s
// RUN: neuron-opt %s -p neuron-pipeline,interpret --arch trn3 | filecheck %s

// a[i, j] = 6 i + j and n[i] = i. With k = n[2] = 2, the kernel takes 10 * a[k:k + 2, k + 1:k + 4]:
// the rows by a transfer, and the columns on chip.

// CHECK:      // @window result0: float32[2, 3]
// CHECK-NEXT: [150, 160, 170],
// CHECK-NEXT: [210, 220, 230]]
// CHECK-NEXT: // @window result1: int32[1]
// CHECK-NEXT: // [-7]
func.func @window(%a: memref<5x6xf32, "hbm">, %n: memref<4xi32, "hbm">) -> (memref<2x3xf32, "hbm">, memref<1xi32, "hbm">) {
  %x = neuron.alloc : memref<2x6xf32, "sbuf">
  %y = neuron.alloc : memref<2x3xf32, "sbuf">
  %out = neuron.alloc : memref<2x3xf32, "hbm">
  %last = neuron.alloc : memref<1xi32, "hbm">
  %k = neuron.register
  nki.register_load(%k), %n[2:3]
  %rows = neuron.offset %a, %k, stride = 24
  %columns = neuron.offset %x, %k, stride = 4
  // An offset keeps the count that the register held where it was taken.
  nki.register_move(%k), value = -7
  nki.dma_copy %x, %rows[0:2, 0:6]
  nki.tensor_scalar %y, %columns[0:2, 1:4], op0 = multiply, operand0 = 10.0
  nki.dma_copy %out, %y
  nki.register_store(%k), %last
  return %out, %last : memref<2x3xf32, "hbm">, memref<1xi32, "hbm">
}
