// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">

  // CHECK: bir.dma_copy %x physical<0 + 8, f32, 0x4000, [16], [1]>, %a physical<0 + 1, f32, 0x0, [128], [1]>, dge_mode = hwdge, engine = sync, signal = 8{{$}}
  bir.dma_copy %x physical<0 + 8, f32, 0x4000, [16], [1]>, %a physical<0 + 1, f32, 0x0, [128], [1]>, dge_mode = hwdge, engine = sync, signal = 8
  // CHECK: bir.tensor_copy %y, %x, engine = scalar, templates = [dst: TENSOR4D, src: TENSOR4D], wait = [6 reaches 2, 8 reaches 16], signal = 4{{$}}
  bir.tensor_copy %y, %x, engine = scalar, templates = [dst: TENSOR4D, src: TENSOR4D], wait = [6 reaches 2, 8 reaches 16], signal = 4
  // CHECK: bir.memset %x, value = 1.5, engine = gpsimd{{$}}
  bir.memset %x, value = 1.5, engine = gpsimd
  // CHECK: bir.stream_shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]{{$}}
  bir.stream_shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]
  // CHECK: bir.stream_transpose %f, %x{{$}}
  bir.stream_transpose %f, %x
  // CHECK: bir.matmult %p, %x, %y, group = first, zero_region = 1{{$}}
  bir.matmult %p, %x, %y, group = first, zero_region = 1
  // CHECK: bir.tensor_tensor %x, %x, %y, op = power, engine = gpsimd{{$}}
  bir.tensor_tensor %x, %x, %y, op = power, engine = gpsimd
  // CHECK: bir.tensor_scalar %x, %y, op0 = add, operand0 = 2.0, engine = vector{{$}}
  bir.tensor_scalar %x, %y, op0 = add, operand0 = 2.0, engine = vector
  // CHECK: bir.tensor_tensor_scan %x, %x, %y, op0 = multiply, op1 = add{{$}}
  bir.tensor_tensor_scan %x, %x, %y, op0 = multiply, op1 = add
  // CHECK: bir.tensor_reduce %c, %x, op = add, axes = 1{{$}}
  bir.tensor_reduce %c, %x, op = add, axes = 1
  // CHECK: bir.reciprocal %x, %y{{$}}
  bir.reciprocal %x, %y
  // CHECK: bir.load_activation_table set = 6{{$}}
  bir.load_activation_table set = 6
  // CHECK: bir.activation %x, %y, op = log, reduce_cmd = reset{{$}}
  bir.activation %x, %y, op = log, reduce_cmd = reset
  // CHECK: bir.read_accumulator %c, engine = scalar{{$}}
  bir.read_accumulator %c, engine = scalar
  // CHECK: bir.drain wait = [8 reaches 16]{{$}}
  bir.drain wait = [8 reaches 16]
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
  // CHECK: bir.matmult %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]{{$}}
  bir.matmult %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]
  // CHECK: bir.matmult %p, %pairs, %pairs, perf_mode = double_row, group = last, reuses_weights{{$}}
  bir.matmult %p, %pairs, %pairs, perf_mode = double_row, group = last, reuses_weights
  // CHECK: bir.matmult_sparse %p, %w, %wide, %tags, compress_ratio = 2{{$}}
  bir.matmult_sparse %p, %w, %wide, %tags, compress_ratio = 2
  // CHECK: bir.quantize_mx %mx, %values, %scale{{$}}
  bir.quantize_mx %mx, %values, %scale
  // CHECK: bir.matmult_mx %p, %mx, %mx, %scale, %scale, group = single{{$}}
  bir.matmult_mx %p, %mx, %mx, %scale, %scale, group = single
  return
}

// CHECK-LABEL: @folds
func.func @folds() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: bir.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = %c, op0 = multiply, operand0 = 2.0, op1 = add{{$}}
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = %c, op0 = multiply, operand0 = 2.0, op1 = add
  // CHECK: bir.tensor_scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum{{$}}
  bir.tensor_scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum
  // CHECK: bir.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c{{$}}
  bir.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c
  return
}

// CHECK-LABEL: @movement
func.func @movement() {
  %a = neuron.alloc : memref<16x8xf32, "hbm">
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register
  %s = neuron.register
  // CHECK: bir.dma_transpose %x, %a, dge_mode = none, engine = sync{{$}}
  bir.dma_transpose %x, %a, dge_mode = none, engine = sync
  // CHECK: bir.register_move(%r), value = 3{{$}}
  bir.register_move(%r), value = 3
  // CHECK: bir.register_move(%s, %r), engine = vector{{$}}
  bir.register_move(%s, %r), engine = vector
  // CHECK: bir.register_load(%r), %n physical<0 + 1, i32, 0x4000, [1], [1]>, engine = sync, signal = 8{{$}}
  bir.register_load(%r), %n physical<0 + 1, i32, 0x4000, [1], [1]>, engine = sync, signal = 8
  // CHECK: bir.register_store(%s), %n{{$}}
  bir.register_store(%s), %n
  // CHECK: bir.register_alu(%r, %s), value = 4, op = multiply{{$}}
  bir.register_alu(%r, %s), value = 4, op = multiply
  // CHECK: bir.register_alu(%r, %r, %s), op = add{{$}}
  bir.register_alu(%r, %r, %s), op = add
  // CHECK: %here = bir.at_register %x, %r{{$}}
  %here = bir.at_register %x, %r
  // CHECK: bir.reciprocal %x, %here{{$}}
  bir.reciprocal %x, %here
  return
}
