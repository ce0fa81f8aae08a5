// RUN: neuron-opt %s -p check-mx-scales --arch trn3 | filecheck %s
// RUN: not neuron-opt %s -p check-mx-scales --arch trn2 2>&1 | filecheck %s --check-prefix TRN2

// CHECK-LABEL: @k
func.func @k() {
  %x = neuron.alloc : memref<128x32xf16, "sbuf">
  %fp8 = neuron.alloc : memref<128x8xvector<4xf8E5M2>, "sbuf">
  %fp4 = neuron.alloc : memref<128x8xvector<4xf4E2M1FN>, "sbuf">
  %s = neuron.alloc : memref<128x8xui8, "sbuf">
  %e8m0 = neuron.alloc : memref<4x8xf8E8M0FNU, "sbuf">
  %i = neuron.alloc : memref<32x1xui32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: nki.quantize_mx %fp8, %x, %s
  // TRN2: :[[# @LINE + 1]]: error: MX arithmetic needs trn3 or later, but the target is trn2
  nki.quantize_mx %fp8, %x, %s
  // Scale tensors share a tile, and 100 partitions reach the last row of four quadrants.
  // CHECK-NEXT: nki.nc_matmul_mx %p, %fp4, %fp8, %s[4:104, 0:8], %s[12:112, 0:8]
  nki.nc_matmul_mx %p, %fp4, %fp8, %s[4:104, 0:8], %s[12:112, 0:8]
  // CHECK-NEXT: nki.nc_matmul_mx {{.*}}, tile_size = [32, 128]
  nki.nc_matmul_mx %p, %fp4[0:32, 0:8], %fp8[0:32, 0:8], %e8m0, %s[8:12, 0:8], tile_position = [0, 0], tile_size = [32, 128]
  %data = neuron.indirect %fp8, %i
  %scales = neuron.indirect %s, %i
  // CHECK: nki.nc_matmul_mx %p, %fp4[0:32, 0:8], %data{{.*}}, %e8m0, %scales
  nki.nc_matmul_mx %p, %fp4[0:32, 0:8], %data tile<0 + 32, vector<4xf8E5M2>, 0, [8], [0]>, %e8m0, %scales tile<0 + 4, ui8, 0, [8], [0]>
  return
}
