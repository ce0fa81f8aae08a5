// RUN: neuron-opt %s -p convert-penguin-to-bir | filecheck %s --check-prefixes CHECK,TRN2
// RUN: neuron-opt %s -p convert-penguin-to-bir --arch trn1 | filecheck %s --check-prefixes CHECK,TRN1

func.func @k(%a: memref<8x8xf32, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: bir.dma_copy %x, %a, dge_mode = none, engine = sync
  penguin.dma %x, %a, dge_mode = none, engine = sync
  // CHECK-NEXT: bir.matmult %p, %x, %x, accumulate = false, engine = tensor
  penguin.matmul %p, %x, %x, accumulate = false, engine = tensor
  // CHECK-NEXT: bir.stream_transpose %x, %p, engine = vector
  penguin.transpose %x, %p, engine = vector
  // trn1 needs a pointer to a bias, so its activations share a column of zeros.
  // TRN2-NEXT: bir.activation %x, %x, op = exp, engine = scalar
  // TRN1-NEXT: %zeros = neuron.alloc : memref<128x1xf32, "sbuf">
  // TRN1-NEXT: bir.memset %zeros, value = 0.0
  // TRN1-NEXT: bir.activation %x, %x, op = exp, bias = %zeros[0:8, 0:1]
  penguin.activate %x, %x, op = exp, engine = scalar
  // TRN1-NEXT: bir.activation %x, %x, op = log, bias = %zeros[0:8, 0:1]
  penguin.activate %x, %x, op = log, engine = scalar
  return
}
