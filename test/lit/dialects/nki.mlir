// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">

  // CHECK: nki.dma_copy %x, %a{{$}}
  nki.dma_copy %x, %a
  // CHECK: nki.dma_copy %x[2:4, 0:8], %a<f32, 15, [2, 8], [16, -2]>, dge_mode = hwdge, priority = 1, engine = scalar{{$}}
  nki.dma_copy %x[2:4, 0:8], %a<f32, 15, [2, 8], [16, -2]>, dge_mode = hwdge, priority = 1, engine = scalar
  // CHECK: nki.tensor_copy %x<ui8, 0, [8, 64], [64, 1]>, %y tile<0 + 8, f32, 0, [4, 16], [0, 1]> {note = 1 : i32}{{$}}
  nki.tensor_copy %x<ui8, 0, [8, 64], [64, 1]>, %y tile<0 + 8, f32, 0, [4, 16], [0, 1]> {note = 1 : i32}
  // CHECK: nki.memset %x, value = -inf, engine = gpsimd{{$}}
  nki.memset %x, value = -inf, engine = gpsimd
  // CHECK: nki.memset %x<i32, 0, [8, 16], [16, 1]>, value = 16777217{{$}}
  nki.memset %x<i32, 0, [8, 16], [16, 1]>, value = 16777217
  // CHECK: nki.nc_stream_shuffle %x, %y[0:2, 0:16], mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]{{$}}
  nki.nc_stream_shuffle %x, %y[0:2, 0:16], mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]
  // CHECK: nki.nc_matmul %p, %x, %y, accumulate = false{{$}}
  nki.nc_matmul %p, %x, %y, accumulate = false
  // CHECK: nki.nc_matmul %p, %x, %y, is_transpose{{$}}
  nki.nc_matmul %p, %x, %y, is_transpose
  // CHECK: nki.nc_transpose %f, %x, engine = vector{{$}}
  nki.nc_transpose %f, %x, engine = vector
  // CHECK: nki.tensor_tensor %x, %x, %y, op = greater_equal{{$}}
  nki.tensor_tensor %x, %x, %y, op = greater_equal
  // CHECK: nki.tensor_scalar %x, %y, op0 = subtract, operand0 = 1.0e-06, reverse0, op1 = multiply, operand1 = %c{{$}}
  nki.tensor_scalar %x, %y, op0 = subtract, operand0 = 1.0e-06, reverse0, op1 = multiply, operand1 = %c
  // CHECK: nki.tensor_scalar %x, %y, op0 = add, operand0 = -0.0, op1 = abs{{$}}
  nki.tensor_scalar %x, %y, op0 = add, operand0 = -0.0, op1 = abs
  // CHECK: nki.tensor_tensor_scan %x, %x, %y, initial = %y[0:8, 15:16], op0 = multiply, op1 = add, reverse1{{$}}
  nki.tensor_tensor_scan %x, %x, %y, initial = %y[0:8, 15:16], op0 = multiply, op1 = add, reverse1
  // CHECK: nki.tensor_reduce %c, %x, op = maximum, axes = 1, negate{{$}}
  nki.tensor_reduce %c, %x, op = maximum, axes = 1, negate
  // CHECK: nki.reciprocal %x, %y{{$}}
  nki.reciprocal %x, %y
  // CHECK: nki.activation %x, %y, op = exp, scale = 0.1, bias = %c, reduce_cmd = reset_reduce, reduce_res = %c{{$}}
  nki.activation %x, %y, op = exp, scale = 0.1, bias = %c, reduce_cmd = reset_reduce, reduce_res = %c
  return
}
