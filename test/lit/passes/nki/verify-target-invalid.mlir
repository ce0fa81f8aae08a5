// RUN: EACH -p verify-target | filecheck %s

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a tile of shape (256, 8) has 256 partitions, but SBUF has 128
  %t = neuron.alloc : memref<256x8xf32, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a PSUM tile starts on a bank of 2048 bytes
  %t = neuron.alloc address = [0, 100] : memref<8x8xf32, "psum">
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' starts on partition 1, but 7 partitions must start on 0, 32, 64 or 96
  nki.memset %x[1:8, 0:16], value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: data1 'p' and data2 'p' are both in PSUM
  nki.tensor_tensor %x, %p, %p, op = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x600xf32, "sbuf">
  %p = neuron.alloc : memref<8x600xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: dst 'p' spans bytes 0 to 2399
  nki.nc_matmul %p, %x[0:8, 0:8], %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_scalar cannot apply power here
  nki.tensor_scalar %x, %x, op0 = power, operand0 = 2.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: operand0 'c' is bfloat16, but must be float32 or tfloat32; convert it with nisa.tensor_copy
  nki.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = add, operand0 = %c, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: initial 'c' is bfloat16, but must be float32
  nki.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = %c, op0 = abs, op1 = add
  return
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %x = neuron.alloc : memref<8x16xf32, "sbuf">
    %c = neuron.alloc : memref<8x1xbf16, "sbuf">
    // CHECK: :[[# @LINE + 1]]: error: max_value 'c' is bfloat16, but must be float32
    nki.exponential %x, %x, max_value = %c
    return
  }
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: reduce_res 'c' is int32, but must be {{.*}}float32
  nki.tensor_scalar_reduce %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add, reduce_res = %c
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_scalar_cumulative runs on the Vector engine, which lacks power
  nki.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = power, operand0 = 2.0, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: data 'x' is int32, but nki.tensor_scalar_reduce takes no 32-bit integers
  nki.tensor_scalar_reduce %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xui32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'y' is uint32, but nki.tensor_scalar_cumulative takes no 32-bit integers
  nki.tensor_scalar_cumulative %y, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_scalar_reduce folds with add, multiply, maximum or minimum, not subtract
  nki.tensor_scalar_reduce %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = subtract
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the constant -1 of left_shift does not fit uint8
  nki.tensor_scalar %x, %x, op0 = left_shift, operand0 = -1
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<64x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' starts on partition 32, but tile_position puts it on 0
  nki.nc_matmul %p, %w[32:64, 0:8], %w[32:64, 0:8], tile_position = [0, 0], tile_size = [32, 128]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc address = [0, 0] : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: dst 'p' starts on partition 0, but tile_position puts it on 64
  nki.nc_matmul %p, %w, %w, tile_position = [0, 64], tile_size = [128, 64]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<128x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // A tile that fills SBUF has no room to move under the position.
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' starts on partition 0, but tile_position puts it on 64
  nki.nc_matmul %p, %w[0:64, 0:8], %w[0:64, 0:8], tile_position = [64, 0], tile_size = [64, 128]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc address = [32, 0] : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary starts on partition 0 and tags on 32, but both must lie on the same partitions
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xf32, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf32, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' is float32, but must be {{.*}} for a sparse matmul
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf32, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: moving 'm' is float32, but must be {{.*}} to go with bfloat16
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc address = [32, 0] : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a sparse matmul cannot work with column tiling, so dst must start on partition 0, not 32
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dge_mode swdge is for a transpose that gathers
  nki.dma_transpose %x, %a, dge_mode = swdge
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xf32, "hbm">
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: with dge_mode hwdge, nki.dma_transpose takes 2-byte elements in one block of 16 rows and at most 128 columns, not float32 of shape (16, 16)
  nki.dma_transpose %x, %a, dge_mode = hwdge
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x8xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: with dge_mode hwdge, nki.dma_transpose takes 2-byte elements in one block of 16 rows and at most 128 columns, not bfloat16 of shape (8, 16)
  nki.dma_transpose %x, %a, engine = scalar
  return
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %a = neuron.alloc : memref<16x16xbf16, "hbm">
    %x = neuron.alloc : memref<16x16xbf16, "sbuf">
    // CHECK: :[[# @LINE + 1]]: error: priority is 0, 1, 2 or 3, not 4
    nki.dma_transpose %x, %a, priority = 4
    return
  }
}
