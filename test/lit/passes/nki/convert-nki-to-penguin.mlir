// RUN: neuron-opt %s -p shape-split,convert-nki-to-penguin | filecheck %s
// RUN: not neuron-opt %s -p convert-nki-to-penguin 2>&1 | filecheck %s --check-prefix EARLY

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %i = neuron.alloc : memref<8x16xi32, "sbuf">
  %u = neuron.alloc : memref<8x16xui32, "sbuf">
  // CHECK: penguin.dma %x, %a
  // EARLY: :[[# @LINE + 1]]: error: nki.dma_copy has an operand that is still a view; run shape-split before convert-nki-to-penguin
  nki.dma_copy %x, %a
  // Reading the accumulator is an operation of its own.
  // CHECK-NEXT: penguin.activate %y, %x, op = exp, reduce_cmd = reset_reduce{{$}}
  // CHECK-NEXT: penguin.read_accumulator %c
  nki.activation %y, %x, op = exp, reduce_cmd = reset_reduce, reduce_res = %c
  // 32-bit integers are exact, and take one dtype, unless they are sent to the Vector engine.
  // CHECK-NEXT: penguin.binary %i, %i, %u<0 + 8, i32, 0, [16], [1]>, op = add, exact
  nki.tensor_tensor %i, %i, %u, op = add
  // CHECK-NEXT: penguin.binary %i, %i, %u, op = add, engine = vector
  nki.tensor_tensor %i, %i, %u, op = add, engine = vector
  // CHECK-NEXT: penguin.scalar %u, %i<0 + 8, ui32, 0, [16], [1]>, op0 = left_shift, operand0 = 1
  nki.tensor_scalar %u, %i, op0 = left_shift, operand0 = 1
  // CHECK-NEXT: penguin.matmul %p, %x, %y, accumulate = false{{$}}
  nki.nc_matmul %p, %x, %y, accumulate = false
  return
}

// CHECK: func.func @foreign
// CHECK-NEXT: arith.addi
func.func @foreign(%n: i32) -> i32 {
  %twice = arith.addi %n, %n : i32
  return %twice : i32
}

// CHECK-LABEL: @folds
func.func @folds() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: penguin.scalar_scan %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add{{$}}
  nki.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  // The sign belongs to the read, so the accumulator keeps its own.
  // CHECK-NEXT: penguin.scalar_reduce %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = maximum{{$}}
  // CHECK-NEXT: penguin.read_accumulator %c, negate, engine = vector
  nki.tensor_scalar_reduce %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = maximum, reduce_res = %c, negate
  // CHECK-NEXT: penguin.exponential %x, %x, max_value = %c{{$}}
  nki.exponential %x, %x, max_value = %c
  // CHECK-NEXT: penguin.exponential %x, %x, reduce_cmd = reset_reduce{{$}}
  // CHECK-NEXT: penguin.read_accumulator %c, engine = vector
  nki.exponential %x, %x, reduce_cmd = reset_reduce, reduce_res = %c
  return
}

// CHECK-LABEL: @matmuls
func.func @matmuls() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %pairs = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %x = neuron.alloc : memref<64x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<64x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<64x8xui8, "sbuf">
  // CHECK: penguin.matmul %p, %pairs, %pairs, perf_mode = double_row{{$}}
  nki.nc_matmul %p, %pairs, %pairs, perf_mode = double_row
  // CHECK-NEXT: penguin.matmul_sparse %p, %w, %m, %tags, compress_ratio = 2{{$}}
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  // Scales end with their last row, four partitions into the last quadrant.
  // CHECK-NEXT: penguin.quantize_mx %mx, %x, %s[0:36, 0:8]{{$}}
  nki.quantize_mx %mx, %x, %s
  // CHECK-NEXT: penguin.matmul_mx %p, %mx, %mx, %s[0:36, 0:8], %s[4:40, 0:8]{{$}}
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s[4:64, 0:8]
  return
}

// CHECK-LABEL: @movement
func.func @movement() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register
  // A transpose is queued, whatever was asked.
  // CHECK: penguin.dma_transpose %x, %a{{$}}
  nki.dma_transpose %x, %a, dge_mode = hwdge, engine = scalar
  // CHECK-NEXT: penguin.register_move(%r), value = 3
  nki.register_move(%r), value = 3
  // CHECK-NEXT: penguin.register_store(%r), %n
  nki.register_store(%r), %n
  // CHECK-NEXT: penguin.register_load(%r), %n
  nki.register_load(%r), %n
  // CHECK-NEXT: %moved = neuron.offset %a, %r, stride = 32
  %moved = neuron.offset %a, %r, stride = 32
  // CHECK-NEXT: penguin.dma %x[0:1, 0:16], %moved[0:1, 0:16]
  nki.dma_copy %x[0:1, 0:16], %moved[0:1, 0:16]
  return
}
