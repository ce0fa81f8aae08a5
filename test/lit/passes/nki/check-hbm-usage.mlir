// RUN: EACH -p check-hbm-usage --arch trn1 | filecheck %s
// RUN: neuron-opt %s --split-input-file -p check-hbm-usage --arch trn2 | filecheck %s --check-prefix TRN2

// CHECK: @exactly_full
// TRN2: @exactly_full
func.func @exactly_full(%a: memref<65536x65536xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  nki.dma_copy %x, %a[0:8, 0:16]
  return
}

// -----

// TRN2: @over_with_scratch
func.func @over_with_scratch(%a: memref<32768x32768xf32, "hbm">) {
  // CHECK: :[[# @LINE + 1]]: error: the tensors in HBM take 20.00 GiB, but a core of trn1 has 16 GiB; the largest, 'scratch', is float32[65536, 65536]
  %scratch = neuron.alloc : memref<65536x65536xf32, "hbm">
  nki.dma_copy %scratch[0:8, 0:16], %a[0:8, 0:16]
  return
}
