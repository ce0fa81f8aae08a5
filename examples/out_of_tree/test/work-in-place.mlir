// DEFINE: %{early} = neuron-pipeline{before=select-engines},work-in-place,dce
// RUN: neuron-opt %s -p '%{early}' | filecheck %s
// RUN: neuron-opt %s -p '%{early},neuron-pipeline,interpret' | filecheck %s --check-prefix=RESULT

// The argument counts 0, 1, 2, 3, and the result is (a + 1) * a + a.
// RESULT: [0, 3, 8, 15]

// The tile %x is read again, so only the product can overwrite its operand.
// CHECK-NOT:  %product
// CHECK:      penguin.binary %sum, %x, %ones, op = add
// CHECK-NEXT: penguin.binary %sum, %sum, %x, op = multiply
func.func @k(%a: memref<4xf32, "hbm">) {
  %x = neuron.alloc : memref<1x4xf32, "sbuf">
  %ones = neuron.alloc : memref<1x4xf32, "sbuf">
  %sum = neuron.alloc : memref<1x4xf32, "sbuf">
  %product = neuron.alloc : memref<1x4xf32, "sbuf">
  nki.dma_copy %x, %a
  nki.memset %ones, value = 1.0
  nki.tensor_tensor %sum, %x, %ones, op = add
  nki.tensor_tensor %product, %sum, %x, op = multiply
  nki.tensor_tensor %x, %product, %x, op = add
  nki.dma_copy %a, %x
  return
}
