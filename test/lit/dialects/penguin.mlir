// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">

  // CHECK: penguin.dma %x<0 + 4 step 2, f32, 0, [16], [1]>, %a[0:4, 0:16], dge_mode = none, engine = sync{{$}}
  penguin.dma %x<0 + 4 step 2, f32, 0, [16], [1]>, %a[0:4, 0:16], dge_mode = none, engine = sync
  // CHECK: penguin.copy %x, %y<0 + 8, f32, 3, [4, 4], [0, 1]>{{$}}
  penguin.copy %x, %y<0 + 8, f32, 3, [4, 4], [0, 1]>
  // CHECK: penguin.fill %x[0:4, 8:16], value = nan{{$}}
  penguin.fill %x[0:4, 8:16], value = nan
  // CHECK: penguin.shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255], engine = vector{{$}}
  penguin.shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255], engine = vector
  // CHECK: penguin.matmul %p, %x, %y, accumulate = true{{$}}
  penguin.matmul %p, %x, %y, accumulate = true
  // CHECK: penguin.transpose %f, %x{{$}}
  penguin.transpose %f, %x
  // CHECK: penguin.binary %x<0 + 8, i32, 0, [16], [1]>, %x<0 + 8, i32, 0, [16], [1]>, %y<0 + 8, i32, 0, [16], [1]>, op = add, exact{{$}}
  penguin.binary %x<0 + 8, i32, 0, [16], [1]>, %x<0 + 8, i32, 0, [16], [1]>, %y<0 + 8, i32, 0, [16], [1]>, op = add, exact
  // CHECK: penguin.scalar %x, %y, op0 = minimum, operand0 = %c{{$}}
  penguin.scalar %x, %y, op0 = minimum, operand0 = %c
  // CHECK: penguin.scan %x, %x, %y, initial = 0.0, op0 = multiply, op1 = add{{$}}
  penguin.scan %x, %x, %y, initial = 0.0, op0 = multiply, op1 = add
  // CHECK: penguin.reduce %c, %x<0 + 8, f32, 0, [2, 4], [8, 1]>, op = add, axes = 2{{$}}
  penguin.reduce %c, %x<0 + 8, f32, 0, [2, 4], [8, 1]>, op = add, axes = 2
  // CHECK: penguin.reciprocal %x, %y{{$}}
  penguin.reciprocal %x, %y
  // CHECK: penguin.activate %x, %y, op = gelu, reduce_cmd = reduce{{$}}
  penguin.activate %x, %y, op = gelu, reduce_cmd = reduce
  // CHECK: penguin.read_accumulator %c{{$}}
  penguin.read_accumulator %c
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
  // CHECK: penguin.matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]{{$}}
  penguin.matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 64]
  // CHECK: penguin.matmul %p, %pairs, %pairs, perf_mode = double_row{{$}}
  penguin.matmul %p, %pairs, %pairs, perf_mode = double_row
  // CHECK: penguin.matmul_sparse %p, %w, %wide, %tags, compress_ratio = 2{{$}}
  penguin.matmul_sparse %p, %w, %wide, %tags, compress_ratio = 2
  // CHECK: penguin.quantize_mx %mx, %values, %scale{{$}}
  penguin.quantize_mx %mx, %values, %scale
  // CHECK: penguin.matmul_mx %p, %mx, %mx, %scale, %scale, accumulate = true{{$}}
  penguin.matmul_mx %p, %mx, %mx, %scale, %scale, accumulate = true
  return
}

// CHECK-LABEL: @folds
func.func @folds() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: penguin.scalar_scan %x, %x, reduce_cmd = load_reduce, initial = 1.0, op0 = multiply, operand0 = %c, op1 = add{{$}}
  penguin.scalar_scan %x, %x, reduce_cmd = load_reduce, initial = 1.0, op0 = multiply, operand0 = %c, op1 = add
  // CHECK: penguin.scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum{{$}}
  penguin.scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, op1 = maximum
  // CHECK: penguin.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c{{$}}
  penguin.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %c
  // CHECK: penguin.read_accumulator %c, negate, engine = vector{{$}}
  penguin.read_accumulator %c, negate, engine = vector
  return
}

// CHECK-LABEL: @movement
func.func @movement() {
  %a = neuron.alloc : memref<16x8xf32, "hbm">
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register
  %s = neuron.register
  // CHECK: penguin.dma_transpose %x, %a, dge_mode = none, engine = sync{{$}}
  penguin.dma_transpose %x, %a, dge_mode = none, engine = sync
  // CHECK: penguin.register_move(%r), value = 4294967295{{$}}
  penguin.register_move(%r), value = 4294967295
  // CHECK: penguin.register_move(%s, %r){{$}}
  penguin.register_move(%s, %r)
  // CHECK: penguin.register_load(%r), %n{{$}}
  penguin.register_load(%r), %n
  // CHECK: penguin.register_store(%s), %n{{$}}
  penguin.register_store(%s), %n
  return
}
