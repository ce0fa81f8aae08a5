// RUN: neuron-opt %s -p protect-accumulators,protect-accumulators --arch trn3 | filecheck %s

// The second run must find nothing left to do.

// Other engines, the sequencer and reads leave the accumulator alone.
// CHECK-LABEL: @intact
func.func @intact() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %r = neuron.register
  // CHECK-NOT:  %accumulator
  // CHECK:      reduce_cmd = reset_reduce
  // CHECK-NEXT: bir.activation
  // CHECK-NEXT: bir.register_move
  // CHECK-NEXT: bir.read_accumulator %c
  // CHECK-NEXT: reduce_cmd = reduce, op0
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  bir.activation %x, %x, op = exp
  bir.register_move(%r), value = 0, engine = vector
  bir.read_accumulator %c, engine = vector
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reduce, op0 = abs, op1 = add
  return
}

// CHECK-LABEL: @interrupted
func.func @interrupted() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK:      %accumulator = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK-NEXT: reduce_cmd = reset_reduce
  // CHECK-NEXT: bir.read_accumulator %accumulator, engine = vector
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  // CHECK-NEXT: bir.reciprocal
  bir.reciprocal %x, %x
  // Every user takes the one saved column, or as many of its lanes as it needs.
  // CHECK-NEXT: bir.tensor_scalar %c, %accumulator, op0 = multiply, operand0 = 1.0, engine = vector
  bir.read_accumulator %c, engine = vector
  // CHECK-NEXT: bir.tensor_scalar %c, %accumulator, op0 = multiply, operand0 = -1.0, engine = vector
  bir.read_accumulator %c, negate, engine = vector
  // CHECK-NEXT: reduce_cmd = load_reduce, initial = %accumulator[0:4, 0:1], op0
  bir.tensor_scalar_cumulative %x[0:4, 0:16], %x[0:4, 0:16], reduce_cmd = reduce, op0 = abs, op1 = add
  // That mends the chain.
  // CHECK-NEXT: reduce_cmd = reduce, op0
  bir.tensor_scalar_cumulative %x[0:4, 0:16], %x[0:4, 0:16], reduce_cmd = reduce, op0 = abs, op1 = add
  return
}

// CHECK-LABEL: @idle_exponential
func.func @idle_exponential() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK:      reduce_cmd = reset_reduce
  // CHECK-NEXT: bir.read_accumulator %accumulator
  // CHECK-NEXT: bir.exponential %x, %x{{$}}
  // CHECK-NEXT: bir.exponential %x, %x, reduce_cmd = load_reduce, initial = %accumulator
  bir.exponential %x, %x, reduce_cmd = reset_reduce
  bir.exponential %x, %x
  bir.exponential %x, %x, reduce_cmd = reduce
  return
}

// A later pass may zero the result of a matmul, which it does on the Vector engine.
// CHECK-LABEL: @matmul
func.func @matmul() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  // CHECK:      reduce_cmd = reset_reduce
  // CHECK-NEXT: bir.read_accumulator %accumulator
  // CHECK-NEXT: bir.matmult
  // CHECK-NEXT: reduce_cmd = load_reduce, initial = %accumulator
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  bir.matmult %p, %x, %x
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reduce, op0 = abs, op1 = add
  return
}

// Nothing is saved for a chain that ends.
// CHECK-LABEL: @restarted
func.func @restarted() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK-NOT: %accumulator
  // CHECK:     func.return
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  bir.reciprocal %x, %x
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = reset_reduce, op0 = abs, op1 = add
  return
}
