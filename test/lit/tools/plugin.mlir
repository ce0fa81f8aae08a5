// Stock xdsl-opt has our dialects, passes and target, and they leave what is not theirs alone.
// RUN: xdsl-opt %s -p neuron-pipeline,interpret,canonicalize | filecheck %s
// RUN: xdsl-opt %s -t nki-python | filecheck %s --check-prefix=PYTHON

// CHECK:      // [0, 2, 4, 6]

// CHECK:      "test.op"() {note} : () -> ()
"test.op"() {note} : () -> ()

// CHECK:      func.func @host(%x: memref<4xf32>, %i: index) -> f32 {
// CHECK-NEXT:   %y = memref.load %x[%i] : memref<4xf32>
// CHECK-NEXT:   func.return %y : f32
func.func @host(%x: memref<4xf32>, %i: index) -> f32 {
  %y = memref.load %x[%i] : memref<4xf32>
  return %y : f32
}

// CHECK:      func.func @double
// CHECK:        isa.tensor_scalar_arith
// PYTHON:     nisa.tensor_scalar(dst=x, data=x, op0=nl.multiply, operand0=2.0)
func.func @double(%a: memref<4xf32, "hbm">) {
  %x = neuron.alloc : memref<1x4xf32, "sbuf">
  nki.dma_copy %x, %a
  nki.tensor_scalar %x, %x, op0 = multiply, operand0 = 2.0
  nki.dma_copy %a, %x
  return
}
