// RUN: neuron-opt %s --arch trn3 -p mark-accumulation-groups,lower-address-kinds,allocate-registers,reuse-weights,insert-semaphores,select-templates,convert-bir-to-isa,emit-descriptors,validate-isa | filecheck %s

// The tiles lie at 0x4000, 0x4100, 0x4200 and so on.

// The pair is the outermost dimension, and only the columns load backwards.
// CHECK-LABEL: @double_row
func.func @double_row() {
  %w = neuron.alloc base = [0, 16384] : memref<32x2x8xf8E5M2, "sbuf">
  %m = neuron.alloc base = [0, 16640] : memref<32x2x16xf8E5M2, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<8x16xf32, "psum">
  // CHECK:      isa.ldweights src = sbuf<0, 0x4007> step [-1, 1, 8] num [8, 1, 2], in_dtype = fp8_e5, num_active_rows = 32, num_active_cols = 8, {{.*}}perf_opt = double_row
  // CHECK-NEXT: isa.matmul src = sbuf<0, 0x4100> step [1, 1, 16] num [16, 1, 2], {{.*}}perf_opt = double_row
  bir.matmult %p, %w, %m, perf_mode = double_row_gen3
  return
}

// A descriptor counts values, four to a container, and names scales by quadrant and offset.
// CHECK-LABEL: @mx
func.func @mx() {
  %w = neuron.alloc base = [0, 16384] : memref<32x8xvector<4xf4E2M1FN>, "sbuf">
  %m = neuron.alloc base = [0, 16640] : memref<32x16xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc base = [0, 16896] : memref<16x16xui8, "sbuf">
  %x = neuron.alloc base = [0, 17152] : memref<32x64xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<8x16xf32, "psum">
  // CHECK:      isa.ldweights_mx {{.*}}src = sbuf<0, 0x400e> scale sbuf<0, 0x4207> + 4 step -1 num 32, in_dtype = fp4_e2
  // CHECK-NEXT: isa.matmul_mx {{.*}}src = sbuf<0, 0x4100> scale sbuf<0, 0x4200> + 12 step 1 num 64, in_dtype = fp8_e5
  // CHECK:      isa.quantize_mx {{.*}}src = sbuf<0, 0x4300> {{.*}}out_dtype = fp8_e5, {{.*}}dst = sbuf<0, 0x4100> scale sbuf<0, 0x4200> + 12 step 1 num 64
  bir.quantize_mx %m, %x, %s[12:16, 0:16]
  bir.matmult_mx %p, %w, %m, %s[4:8, 0:8], %s[12:16, 0:16]
  return
}

// CHECK-LABEL: @sparse
func.func @sparse() {
  %w = neuron.alloc base = [0, 16384] : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc base = [0, 16640] : memref<32x4x16xbf16, "sbuf">
  %tags = neuron.alloc base = [0, 16896] : memref<32x2xui16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<8x16xf32, "psum">
  // CHECK:      isa.ldtags src = sbuf<0, 0x4200> step [1, 1, 1] num [2, 1, 1], in_dtype = int16
  // CHECK-NEXT: isa.ldweights src = sbuf<0, 0x400e> step [-1, 1, 1] num [8, 1, 1], in_dtype = bf16
  // CHECK-NEXT: isa.matmul_sparse src = sbuf<0, 0x4100> step [1, 1, 1, 16] num [16, 1, 1, 4], {{.*}}dst = psum<0, 0x0>
  bir.matmult_sparse %p, %w, %m, %tags, compress_ratio = 4
  return
}

// A mask has one bit for each quadrant.
// CHECK-LABEL: @tiles
func.func @tiles() {
  %w = neuron.alloc base = [0, 16384] : memref<128x8xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<128x8xf32, "psum">
  // CHECK:      isa.ldweights src = sbuf<32, 0x400e> {{.*}}row_grp = 0x2, col_grp = 0xc
  // CHECK-NEXT: isa.matmul src = sbuf<32, 0x4000> {{.*}}row_grp = 0x2, col_grp = 0xc, {{.*}}dst = psum<64, 0x0>
  bir.matmult %p[64:72, 0:8], %w[32:64, 0:8], %w[32:64, 0:8], tile_position = [32, 64], tile_size = [32, 64]
  // Without a size, it takes the widest tile that starts at its operands.
  // CHECK-NEXT: isa.ldweights {{.*}}row_grp = 0xc, col_grp = 0xf
  // CHECK-NEXT: isa.matmul {{.*}}row_grp = 0xc, col_grp = 0xf
  bir.matmult %p[0:8, 0:8], %w[64:72, 0:8], %w[64:72, 0:8]
  return
}

// CHECK-LABEL: @reuse
func.func @reuse() {
  %w = neuron.alloc base = [0, 16384] : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc base = [0, 16640] : memref<32x16xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<8x16xf32, "psum">
  // CHECK:      isa.ldweights
  // CHECK-NEXT: isa.matmul {{.*}}psum_accumulate_flags = 1
  // CHECK-NEXT: isa.matmul {{.*}}psum_accumulate_flags = 2
  // CHECK-NEXT: }
  bir.matmult %p, %w, %m
  bir.matmult %p, %w, %m
  return
}

// CHECK-LABEL: @mx_indirect
func.func @mx_indirect() {
  %w = neuron.alloc base = [0, 16384] : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %m = neuron.alloc base = [0, 16640] : memref<32x32xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc base = [0, 16896] : memref<4x32xui8, "sbuf">
  %i = neuron.alloc base = [0, 17152] : memref<32x1xui32, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<8x16xf32, "psum">
  %data = neuron.indirect %m, %i
  %scales = neuron.indirect %s, %i
  // CHECK: isa.matmul_mx src = sbuf<0, 0x4100> scale sbuf<0, 0x4200> + 0 index sbuf<0, 0x4300> num 64
  bir.matmult_mx %p, %w, %data<0 + 32, vector<4xf8E5M2>, 0, [16], [0]>, %s[0:4, 0:8], %scales<0 + 4, ui8, 0, [16], [0]>
  return
}
