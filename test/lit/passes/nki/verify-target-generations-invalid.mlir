// RUN: EACH -p verify-target --arch trn1 | filecheck %s --check-prefixes CHECK,TRN1
// RUN: EACH -p verify-target --arch trn2 | filecheck %s

func.func @k() {
  %t = neuron.alloc : memref<32x16xf32, "sbuf">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: an .indirect() operand needs trn3 or later
  nki.tensor_copy %t, %picked<f32, 0, [32, 16], [16, 0]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nisa.exponential needs trn3 or later, {{.*}}; use nisa.activation with op=nl.exp
  nki.exponential %x, %x
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  // TRN1: :[[# @LINE + 1]]: error: dma_transpose needs trn2 or later, but the target is trn1; use nisa.nc_transpose
  nki.dma_transpose %x, %a
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  // TRN1: :[[# @LINE + 1]]: error: hardware descriptor generation (dge_mode.hwdge) needs trn2 or later
  nki.dma_copy %x, %a, engine = scalar
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<16x16xbf16, "hbm">
  %x = neuron.alloc : memref<16x16xbf16, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %a, %r, stride = 32
  // TRN1: :[[# @LINE + 1]]: error: this transfer with a dynamic offset runs on the gpsimd engine, not sync
  nki.dma_copy %x, %moved, engine = sync
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: nc_matmul_sparse needs trn2 or later
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // TRN1: :[[# @LINE + 1]]: error: a Tensor engine tile of 32 rows or columns needs trn2 or later, {{.*}}; use a tile of 64
  nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 128]
  return
}
