// RUN: neuron-opt %s -p select-engines,transpose-via-identity | filecheck %s
// RUN: not neuron-opt %s -p transpose-via-identity 2>&1 | filecheck %s --check-prefix EARLY

func.func @k() {
  %x = neuron.alloc : memref<128x128xf32, "sbuf">
  %h = neuron.alloc : memref<128x128xbf16, "sbuf">
  %p = neuron.alloc : memref<128x128xf32, "psum">
  // The identity is loaded at its first use, and is the moving operand.
  // CHECK:      %eye = neuron.identity : memref<128x128xf32, "hbm">
  // CHECK-NEXT: %identity = neuron.alloc : memref<128x128xf32, "sbuf">
  // CHECK-NEXT: penguin.dma %identity, %eye
  // CHECK-NEXT: penguin.matmul %p, %x, %identity, is_transpose, engine = tensor
  // EARLY: :[[# @LINE + 1]]: error: penguin.transpose has no engine; run select-engines before transpose-via-identity
  penguin.transpose %p, %x
  // It is shared. Data on later partitions takes that block of the diagonal.
  // CHECK-NEXT: penguin.matmul %p[0:128, 0:40], %x[64:104, 0:128], %identity[64:104, 64:104]
  penguin.transpose %p[0:128, 0:40], %x[64:104, 0:128]
  // CHECK-NEXT: neuron.identity : memref<128x128xbf16, "hbm">
  // CHECK:      penguin.matmul %p, %h, %identity_1
  penguin.transpose %p, %h
  // CHECK-NEXT: penguin.transpose {{.*}}, engine = vector
  penguin.transpose %x[0:8, 0:8], %x[0:8, 8:16]
  return
}

// Each kernel loads its own identities, and one dtype does not evict another.
// CHECK-LABEL: @alternating
func.func @alternating() {
  %x = neuron.alloc : memref<64x64xf32, "sbuf">
  %h = neuron.alloc : memref<64x64xbf16, "sbuf">
  %p = neuron.alloc : memref<64x64xf32, "psum">
  // CHECK:      neuron.identity : memref<128x128xf32, "hbm">
  // CHECK:      penguin.matmul %p, %x, %identity[0:64, 0:64]
  // CHECK-NEXT: neuron.identity : memref<128x128xbf16, "hbm">
  // CHECK:      penguin.matmul %p, %h, %identity_1[0:64, 0:64]
  // CHECK-NEXT: penguin.matmul %p, %x, %identity[0:64, 0:64]
  // CHECK-NEXT: penguin.matmul %p, %h, %identity_1[0:64, 0:64]
  penguin.transpose %p, %x
  penguin.transpose %p, %h
  penguin.transpose %p, %x
  penguin.transpose %p, %h
  return
}
