// RUN: EACH -p legalize-shapes | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.copy has no engine; run select-engines before legalize-shapes
  penguin.copy %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<64x64xf32, "sbuf">
  %p = neuron.alloc : memref<64x64xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: penguin.transpose is on the Tensor engine; run transpose-via-identity before legalize-shapes
  penguin.transpose %p, %x, engine = tensor
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x65537xi8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' has 65537 elements per partition, which are no product of counts that one instruction takes (each at most 65535)
  penguin.scan %x, %x, %x, op0 = add, op1 = add, engine = vector
  return
}
