// RUN: neuron-opt %s -p shape-split | filecheck %s

func.func @k(%a: memref<256x64xbf16, "hbm">) {
  %x = neuron.alloc : memref<128x4x16xbf16, "sbuf">
  %p = neuron.alloc : memref<32x64xf32, "psum">
  // An HBM operand is one long partition.
  // CHECK: nki.dma_copy %x tile<0 + 128, bf16, 0, [4, 16], [16, 1]>, %a tile<0 + 1, bf16, 8192, [128, 64], [64, 1]>
  nki.dma_copy %x, %a[128:256, 0:64]
  // The offset splits into a partition and an element.
  // CHECK-NEXT: nki.memset %x tile<32 + 8, bf16, 19, [2, 4], [16, 1]>
  nki.memset %x[32:40, 1:3, 3:7], value = 0.0
  // CHECK-NEXT: nki.dma_copy %x tile<0 + 4 step 2, bf16, 0, [8], [1]>, %x tile<9 + 4 step 0, bf16, 0, [8], [1]>
  nki.dma_copy %x<bf16, 0, [4, 8], [128, 1]>, %x<bf16, 576, [4, 8], [0, 1]>
  // CHECK-NEXT: nki.nc_matmul {{.*}}, sbuf_shape = [100, 32, 64], psum_shape = [32, 64]
  nki.nc_matmul %p, %x[0:100, 0:2, 0:16], %x[0:100, 0:4, 0:16]
  return
}

// CHECK-LABEL: @matmul_family
func.func @matmul_family() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %candidates = neuron.alloc : memref<32x4x16xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %pairs = neuron.alloc : memref<64x2x16xf8E5M2, "sbuf">
  %mx = neuron.alloc : memref<128x16xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<128x16xui8, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // Pairs, containers and sparse candidates lie along the contraction, and widen neither M nor N.
  // CHECK: nki.nc_matmul {{.*}}, sbuf_shape = [64, 8, 16], psum_shape = [8, 16]
  nki.nc_matmul %p, %pairs[0:64, 0:2, 0:8], %pairs, perf_mode = double_row
  // CHECK-NEXT: nki.nc_matmul_mx {{.*}}, %s tile<0 + 128, ui8, 0, [16], [1]>, sbuf_shape = [128, 8, 16], psum_shape = [8, 16]
  nki.nc_matmul_mx %p, %mx[0:128, 0:8], %mx, %s[0:128, 0:8], %s
  // CHECK-NEXT: nki.nc_matmul_sparse {{.*}}, sbuf_shape = [32, 8, 16], psum_shape = [8, 16]
  nki.nc_matmul_sparse %p, %w, %candidates, %tags, compress_ratio = 4
  return
}
