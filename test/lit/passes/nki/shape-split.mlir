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
