// RUN: EACH -p protect-accumulators | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: this uses 8 lanes of the accumulator, but 0 are defined; start the reduction with reduce_cmd=nisa.reduce_cmd.reset_reduce
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reduce, op0 = abs, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // The Scalar engine's accumulator is another one.
  bir.activation %x, %x, op = exp, reduce_cmd = reset_reduce
  // CHECK: :[[# @LINE + 1]]: error: this uses 8 lanes of the accumulator, but 0 are defined
  bir.read_accumulator %c, engine = vector
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  bir.tensor_scalar_cumulative %x[0:4, 0:16], %x[0:4, 0:16], reduce_cmd = reduce, op0 = abs, op1 = add
  // CHECK: :[[# @LINE + 1]]: error: this uses 8 lanes of the accumulator, but 4 are defined
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reduce, op0 = abs, op1 = add
  return
}
