// RUN: EACH -p check-double-row --arch trn1 | filecheck %s --check-prefixes CHECK,TRN1
// RUN: EACH -p check-double-row --arch trn2 | filecheck %s --check-prefixes CHECK,FP8,TRN2
// RUN: EACH -p check-double-row --arch trn3 | filecheck %s --check-prefixes CHECK,FP8,TRN3

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: perf_mode double_row_gen3 needs trn2 or later, but the target is trn1
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a double-row matmul cannot be in transpose mode
  nki.nc_matmul %p, %w, %m, perf_mode = double_row, is_transpose
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: stationary 'w' is float8_e5m2, but must be uint8 for a double-row matmul on trn1
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %m = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN2: :[[# @LINE + 2]]: error: stationary 'w' is uint8, but must be {{.*}}float8_e5m2{{.*}} for a double-row matmul on trn2
  // TRN3: :[[# @LINE + 1]]: error: stationary 'w' is uint8, but must be {{.*}}float8_e4m3fn for a double-row matmul on trn3
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E4M3FN, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E4M3FN, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN2: :[[# @LINE + 1]]: error: stationary 'w' is float8_e4m3fn, but must be
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %m = neuron.alloc : memref<32x8x2xi8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: moving 'm' is int8, but must be uint8
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: moving 'm' is bfloat16, but must be
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xui8, "sbuf">
  %m = neuron.alloc : memref<32x2x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: stationary 'w' has the shape (32, 2, 8), but on trn1 the last dimension of a double-row operand is the pair, of size 2
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8x2xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x8x2xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: stationary 'w' has the shape (32, 8, 2), but on {{trn[23]}} the first free dimension of a double-row operand is the pair, of size 2
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x16xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: moving 'm' has the shape (32, 16), but
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<16x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: moving 'm' of nki.nc_matmul has 16 partitions of 16 elements, but needs 32 of 16
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: dst 'p' of nki.nc_matmul has 8 partitions of 16 elements, but needs 8 of 8
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %m = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: dst 'p' of nki.nc_matmul has 8 partitions of 16 elements, but needs 8 of 8
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: a double-row matmul cannot work with column tiling; give it a tile of 128 columns
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3, tile_position = [0, 0], tile_size = [128, 64]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %m = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: a double-row matmul cannot work with column tiling
  nki.nc_matmul %p, %w, %m, perf_mode = double_row, tile_position = [0, 0], tile_size = [128, 64]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<32x2x8xf8E5M2, "sbuf">
  %p = neuron.alloc : memref<72x8xf32, "psum">
  // FP8: :[[# @LINE + 1]]: error: a double-row matmul cannot work with column tiling, so dst must start on partition 0, not 64
  nki.nc_matmul %p[64:72, 0:8], %w, %m, perf_mode = double_row
  return
}
