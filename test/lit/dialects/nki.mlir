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

// CHECK-LABEL: @matmuls
func.func @matmuls() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %pairs = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %wide = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %values = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %scale = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]{{$}}
  nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]
  // CHECK: nki.nc_matmul %p, %pairs, %pairs, perf_mode = double_row{{$}}
  nki.nc_matmul %p, %pairs, %pairs, perf_mode = double_row
  // CHECK: nki.nc_matmul %p, %pairs, %pairs, perf_mode = double_row_gen3, sbuf_shape = [32, 8, 8], psum_shape = [8, 8]{{$}}
  nki.nc_matmul %p, %pairs, %pairs, perf_mode = double_row_gen3, sbuf_shape = [32, 8, 8], psum_shape = [8, 8]
  // CHECK: nki.nc_matmul_sparse %p, %w, %wide, %tags, compress_ratio = 2{{$}}
  nki.nc_matmul_sparse %p, %w, %wide, %tags, compress_ratio = 2
  // CHECK: nki.quantize_mx %mx, %values, %scale{{$}}
  nki.quantize_mx %mx, %values, %scale
  // CHECK: nki.nc_matmul_mx %p, %mx, %mx, %scale, %scale, accumulate = true{{$}}
  nki.nc_matmul_mx %p, %mx, %mx, %scale, %scale, accumulate = true
  return
}

// CHECK-LABEL: @folds
func.func @folds() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: nki.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = %c, op0 = multiply, operand0 = 2.0, op1 = add{{$}}
  nki.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = %c, op0 = multiply, operand0 = 2.0, op1 = add
  // CHECK: nki.tensor_scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum, reduce_res = %c, negate{{$}}
  nki.tensor_scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum, reduce_res = %c, negate
  // CHECK: nki.exponential %x, %x{{$}}
  nki.exponential %x, %x
  // CHECK: nki.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c, reduce_res = %c{{$}}
  nki.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c, reduce_res = %c
  return
}

// CHECK-LABEL: @movement
func.func @movement() {
  %a = neuron.alloc : memref<16x8xf32, "hbm">
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register
  %s = neuron.register
  // CHECK: nki.dma_transpose %x, %a{{$}}
  nki.dma_transpose %x, %a
  // CHECK: nki.register_move(%r), value = -3{{$}}
  nki.register_move(%r), value = -3
  // CHECK: nki.register_move(%s, %r){{$}}
  nki.register_move(%s, %r)
  // CHECK: nki.register_load(%r), %n{{$}}
  nki.register_load(%r), %n
  // CHECK: nki.register_store(%s), %n{{$}}
  nki.register_store(%s), %n
  return
}
