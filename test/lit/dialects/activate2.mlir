// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: nki.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce, reduce_res = %c{{$}}
  nki.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce, reduce_res = %c
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: penguin.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce{{$}}
  penguin.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: bir.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce{{$}}
  bir.activate2 %x, %x, op = prelu, op0 = multiply, imm0 = 2.0, op1 = subtract, imm1 = %c, reverse1, relu_param = 0.5, reduce_op = abs_max, reduce_cmd = reset_reduce
  return
}
