// RUN: neuron-opt %s -p fuse-arithmetic | filecheck %s

// CHECK-LABEL: @fused
// CHECK-NOT:  %t
// CHECK:      penguin.scalar %y, %x, op0 = multiply, operand0 = 2.0, op1 = subtract, operand1 = 3.0, reverse1
// CHECK-NEXT: penguin.dma
// CHECK-NEXT: penguin.activate %x, %x, op = exp, scale = 0.5, bias = 1.0
func.func @fused(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %t = neuron.alloc : memref<2x2xf32, "sbuf">
  %y = neuron.alloc : memref<2x2xf32, "sbuf">
  penguin.scalar %t, %x, op0 = multiply, operand0 = 2.0
  penguin.scalar %y, %t, op0 = subtract, operand0 = 3.0, reverse0
  penguin.dma %a, %y
  penguin.scalar %x, %x, op0 = multiply, operand0 = 0.5
  penguin.scalar %x, %x, op0 = add, operand0 = 1.0
  penguin.activate %x, %x, op = exp
  return
}

// The first result is rounded to bfloat16, and the third is read again.
// CHECK-LABEL: @apart
// CHECK-COUNT-4: penguin.scalar
func.func @apart(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %half = neuron.alloc : memref<2x2xbf16, "sbuf">
  %t = neuron.alloc : memref<2x2xf32, "sbuf">
  penguin.scalar %half, %x, op0 = multiply, operand0 = 3.0
  penguin.scalar %half, %half, op0 = add, operand0 = 1.0
  penguin.scalar %t, %half, op0 = multiply, operand0 = 3.0
  penguin.scalar %x, %t, op0 = add, operand0 = 1.0
  penguin.dma %a, %t
  return
}
