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
