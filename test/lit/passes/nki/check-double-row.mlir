// RUN: neuron-opt %s -p check-double-row --arch trn2 | filecheck %s
// RUN: neuron-opt %s -p shape-split,check-double-row --arch trn3 | filecheck %s

// CHECK-LABEL: @fp8
func.func @fp8() {
  %w = neuron.alloc : memref<128x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc : memref<128x2x4x4xf8E4M3, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  %plain = neuron.alloc : memref<8x16xbf16, "sbuf">
  // Both names mean the same, and the two FP8 formats mix.
  // CHECK: nki.nc_matmul {{.*}}, perf_mode = double_row{{,|$}}
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  // CHECK-NEXT: nki.nc_matmul {{.*}}, perf_mode = double_row_gen3
  nki.nc_matmul %p, %w, %m, perf_mode = double_row_gen3
  // Row tiles are allowed.
  // CHECK-NEXT: nki.nc_matmul {{.*}}, tile_size = [64, 128]
  nki.nc_matmul %p, %w[64:128, 0:2, 0:8], %m[64:128, 0:2, 0:4, 0:4], tile_position = [64, 0], tile_size = [64, 128], perf_mode = double_row
  // CHECK-NEXT: nki.nc_matmul
  nki.nc_matmul %p, %plain[0:8, 0:8], %plain
  return
}
