// RUN: neuron-opt %s -p shape-split,convert-nki-to-penguin --arch trn1 | filecheck %s
// RUN: neuron-opt %s -p shape-split,convert-nki-to-penguin --arch trn2 | filecheck %s --check-prefix TRN2

func.func @k() {
  %x = neuron.alloc : memref<8x4xi32, "sbuf">
  %y = neuron.alloc : memref<8x4xi32, "sbuf">
  // CHECK: penguin.binary [[LOW:%\w+]], {{.*}}<0 + 8, ui16, 0, [4], [2]>, op = subtract
  // CHECK: penguin.binary [[HIGH:%\w+]], {{.*}}<0 + 8, i16, 1, [4], [2]>, op = subtract
  // CHECK: penguin.scalar_binary [[HIGH]], [[HIGH]], [[LOW]], op0 = multiply, operand0 = 65536.0, op1 = add
  // CHECK: penguin.scalar %x, [[HIGH]], op0 = less, operand0 = 0.0
  // TRN2: penguin.binary %x, %x, %y, op = less, exact
  nki.tensor_tensor %x, %x, %y, op = less
  return
}
