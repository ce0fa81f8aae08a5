// DEFINE: %{fuse} = neuron-pipeline{before=select-engines},fuse-scalars
// RUN: neuron-opt %s -p '%{fuse}' | filecheck %s
// RUN: neuron-opt %s -p '%{fuse},neuron-pipeline,interpret' | filecheck %s --check-prefix=RESULT
// RUN: neuron-opt %s -p neuron-pipeline,interpret | filecheck %s --check-prefix=RESULT
// RUN: not neuron-opt %s -p fuse-scalars 2>&1 | filecheck %s --check-prefix=EARLY

// EARLY: run convert-nki-to-penguin before fuse-scalars

// The argument counts 0, 1, 2, 3.
// RESULT: [10, 8, 6, 5]
// RESULT: [1, 2, 2, 3]

// CHECK-LABEL: @fused
// CHECK:      penguin.scalar %x, %x, op0 = multiply, operand0 = 2.0, op1 = subtract, operand1 = 10.0, reverse1
// CHECK-NEXT: penguin.scalar %x, %x, op0 = maximum, operand0 = 5.0{{$}}
func.func @fused(%a: memref<4xf32, "hbm">) {
  %x = neuron.alloc : memref<1x4xf32, "sbuf">
  nki.dma_copy %x, %a
  nki.tensor_scalar %x, %x, op0 = multiply, operand0 = 2.0
  nki.tensor_scalar %x, %x, op0 = subtract, operand0 = 10.0, reverse0
  nki.tensor_scalar %x, %x, op0 = maximum, operand0 = 5.0
  nki.dma_copy %a, %x
  return
}

// An integer tile is rounded between the steps.
// CHECK-LABEL: @rounded
// CHECK:      penguin.scalar %x, %x, op0 = multiply, operand0 = 0.7{{$}}
// CHECK-NEXT: penguin.scalar %x, %x, op0 = add, operand0 = 0.6{{$}}
func.func @rounded(%a: memref<4xi32, "hbm">) {
  %x = neuron.alloc : memref<1x4xi32, "sbuf">
  nki.dma_copy %x, %a
  nki.tensor_scalar %x, %x, op0 = multiply, operand0 = 0.7
  nki.tensor_scalar %x, %x, op0 = add, operand0 = 0.6
  nki.dma_copy %a, %x
  return
}
