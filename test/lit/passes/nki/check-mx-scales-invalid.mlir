// RUN: EACH -p check-mx-scales --arch trn3 | filecheck %s

func.func @k() {
  %mx = neuron.alloc : memref<32x8xf8E5M2, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'mx' is float8_e5m2, but must be float8_e4m3fn_x4, float8_e5m2_x4 or float4_e2m1fn_x4
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %m = neuron.alloc : memref<32x8xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: moving 'm' is bfloat16, but must be float8_e4m3fn_x4
  nki.nc_matmul_mx %p, %mx, %m, %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<96x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<96x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'mx' of nki.nc_matmul_mx is 96 x 8, but needs 32, 64 or 128 partitions
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x7xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x7xui8, "sbuf">
  %p = neuron.alloc : memref<7x7xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'mx' of nki.nc_matmul_mx is 32 x 7, but needs {{.*}} an even number of columns
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: an MX matmul cannot work with column tiling; give it a tile of 128 columns
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s, tile_position = [0, 0], tile_size = [32, 64]
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<40x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: an MX matmul cannot work with column tiling, so dst must start on partition 0, not 32
  nki.nc_matmul_mx %p[32:40, 0:8], %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xf32, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: src 'x' is float32, but must be bfloat16 or float16
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf4E2M1FN>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'mx' is float4_e2m1fn_x4, but must be float8_e4m3fn_x4 or float8_e5m2_x4
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xi8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst_scale 's' is int8, but must be float8_e8m0fnu or uint8
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<16x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<16x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'mx' has 16 partitions, but MX data fills quadrants of 32
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: moving_scale 's' has 2 elements per partition, but needs one for each of the 8 containers of moving
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s[0:4, 0:2]
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<3x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst_scale 's' has 3 partitions, but 32 partitions of dst need 4 rows of scales [scale-layout]
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<128x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<16x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary_scale 's' has 16 partitions, but 128 partitions of stationary need 16 rows of scales, laid out as partition i * 32 + j over 100 consecutive partitions
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<32x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst_scale 's' has 4 partitions that are 8 apart
  nki.quantize_mx %mx, %x, %s tile<0 + 4 step 8, ui8, 0, [8], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<32x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst_scale 's' starts 16 partitions into its quadrant, but scales start at 0, 4, 8 or 12
  nki.quantize_mx %mx, %x, %s[16:20, 0:8]
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x32xbf16, "sbuf">
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc address = [2, 0] : memref<4x8xui8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst_scale 's' starts 2 partitions into its quadrant
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %i = neuron.alloc : memref<32x1xui32, "sbuf">
  %picked = neuron.indirect %s, %i
  // CHECK: :[[# @LINE + 1]]: error: moving and moving_scale are one tensor to the hardware, so both take the same index or neither does
  nki.nc_matmul_mx %p, %mx, %mx, %s, %picked<ui8, 0, [4, 8], [8, 0]>
  return
}
