// RUN: EACH -p convert-penguin-to-bir --arch trn1 | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.copy has no engine; run select-engines before convert-penguin-to-bir
  penguin.copy %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<64x64xf32, "sbuf">
  %p = neuron.alloc : memref<64x64xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: penguin.transpose is on the Tensor engine; run transpose-via-identity before convert-penguin-to-bir
  penguin.transpose %p, %x, engine = tensor
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: trn1 lacks a constant activation bias
  penguin.activate %x, %x, op = exp, bias = 1.0, engine = scalar
  return
}
