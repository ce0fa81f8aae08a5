// RUN: EACH -p select-templates | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x2x2x2xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.tensor_tensor_scan has a dst <{{.*}}> that overflows its TENSOR2D; run legalize-shapes before select-templates
  bir.tensor_tensor_scan %x, %x, %x, op0 = add, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x70000xi8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} overflows its TENSOR4D
  bir.memset %x, value = 0, engine = vector
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x4x4x4xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} overflows its transfer
  bir.dma_copy %x[0:2, 0:2, 0:2, 0:2], %x[2:4, 0:2, 0:2, 0:2], dge_mode = hwdge, engine = sync
  return
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %x = neuron.alloc : memref<32x32xbf16, "sbuf">
    %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
    %s = neuron.alloc : memref<4x16xui8, "sbuf">
    // CHECK: :[[# @LINE + 1]]: error: bir.quantize_mx has a dst_scale <{{.*}}> that overflows its MXMEM_PATTERN1D; run legalize-shapes
    bir.quantize_mx %mx, %x, %s<0 + 4, ui8, 0, [8], [2]>
    return
  }
}
