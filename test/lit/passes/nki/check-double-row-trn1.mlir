// RUN: neuron-opt %s -p shape-split,check-double-row,convert-nki-to-penguin --arch trn1 | filecheck %s

// trn1 takes the pair last. From penguin on it comes first, as on the other chips.
// CHECK-LABEL: @uint8
func.func @uint8() {
  %w = neuron.alloc : memref<32x8x2xui8, "sbuf">
  %m = neuron.alloc : memref<32x16x2xui8, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // CHECK: penguin.matmul %p, %w<0 + 32, ui8, 0, [2, 8], [1, 2]>, %m<0 + 32, ui8, 0, [2, 16], [1, 2]>, perf_mode = double_row{{$}}
  nki.nc_matmul %p, %w, %m, perf_mode = double_row
  return
}
