// RUN: EACH -p verify-target --arch trn3 2>&1 | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %signed = neuron.alloc : memref<8x16xi32, "sbuf">
  %unsigned = neuron.alloc : memref<8x16xui32, "sbuf">
  // CHECK: :[[# @LINE + 2]]: warning: predicate 'signed' of nki.tensor_copy_predicated is int32, {{.*}}; make predicate uint32 [not-portable]
  // CHECK: note: the rule comes from the NKI API reference
  nki.tensor_copy_predicated %x, %signed, %x
  nki.tensor_copy_predicated %x, %unsigned, %x
  // CHECK-NEXT: :[[# @LINE + 1]]: warning: nki.rand2 needs min below max, but they are 2.0 and 1.0
  nki.rand2 %x, min = 2.0, max = 1.0
  // CHECK-NOT: warning
  // CHECK: func.return
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<32x16xf32, "sbuf">
  %sums = neuron.alloc : memref<32x16xf32, "psum">
  %i = neuron.alloc : memref<32x1xi32, "sbuf">
  %picked = neuron.indirect %sums, %i
  // CHECK: :[[# @LINE + 1]]: warning: dst 'sums' is in PSUM, where the Scalar engine cannot scatter
  nki.activation %picked<f32, 0, [32, 16], [16, 0]>, %x, op = exp
  nki.tensor_copy %picked<f32, 0, [32, 16], [16, 0]>, %x
  // CHECK-NOT: warning
  // CHECK: func.return
  return
}

// -----

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: warning: a DMA can name its engine only with dge_mode hwdge
  nki.dma_copy %x, %a, engine = sync
  nki.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  // CHECK-NOT: warning
  // CHECK: func.return
  return
}

// -----

func.func @k() {
  %part = neuron.alloc : memref<8x4xf32, "hbm">
  %all = neuron.alloc : memref<24x4xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: warning: dst 'all' of all_gather is part of a larger tensor
  nki.all_gather %all[8:24, 0:4], %part, groups = [[0, 1]]
  // CHECK-NOT: warning
  // CHECK: func.return
  return
}
