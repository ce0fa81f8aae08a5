// RUN: xdsl-opt %s -p expand-lerp | filecheck %s
// RUN: neuron-opt %s -p expand-lerp,neuron-pipeline,interpret | filecheck %s --check-prefix=RESULT
// RUN: not neuron-opt %s -p neuron-pipeline 2>&1 | filecheck %s --check-prefix=UNEXPANDED

// The argument counts 0 to 7, so this goes a quarter of the way from (0, 1, 2, 3) to (4, 5, 6, 7).
// RESULT: [1, 2, 3, 4, 4, 5, 6, 7]

func.func @blend(%a: memref<8xf32, "hbm">) {
  %x = neuron.alloc : memref<1x8xf32, "sbuf">
  nki.dma_copy %x, %a
  // CHECK:      %[[SPAN:.*]] = neuron.alloc : memref<1x4xf32, "sbuf">
  // CHECK-NEXT: nki.tensor_tensor %[[SPAN]], %x[0:1, 4:8], %x[0:1, 0:4], op = subtract
  // CHECK-NEXT: nki.scalar_tensor_tensor %x[0:1, 0:4], %[[SPAN]], %x[0:1, 0:4], op0 = multiply, operand0 = 0.25, op1 = add
  // UNEXPANDED: lerp.mlir:[[# @LINE + 1]]: error: {{.*}}extras.lerp
  extras.lerp %x[0:1, 0:4], %x[0:1, 0:4], %x[0:1, 4:8], weight = 0.25
  nki.dma_copy %a, %x
  return
}
