// RUN: neuron-opt %s -p shape-split,convert-nki-to-penguin | filecheck %s
// RUN: not neuron-opt %s -p convert-nki-to-penguin 2>&1 | filecheck %s --check-prefix EARLY

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">
  %i = neuron.alloc : memref<8x16xi32, "sbuf">
  %u = neuron.alloc : memref<8x16xui32, "sbuf">
  // CHECK: penguin.dma %x, %a
  // EARLY: :[[# @LINE + 1]]: error: nki.dma_copy has an operand that is still a view; run shape-split before convert-nki-to-penguin
  nki.dma_copy %x, %a
  // Reading the accumulator is an operation of its own.
  // CHECK-NEXT: penguin.activate %y, %x, op = exp, reduce_cmd = reset_reduce{{$}}
  // CHECK-NEXT: penguin.read_accumulator %c
  nki.activation %y, %x, op = exp, reduce_cmd = reset_reduce, reduce_res = %c
  // 32-bit integers are exact, and take one dtype, unless they are sent to the Vector engine.
  // CHECK-NEXT: penguin.binary %i, %i, %u<0 + 8, i32, 0, [16], [1]>, op = add, exact
  nki.tensor_tensor %i, %i, %u, op = add
  // CHECK-NEXT: penguin.binary %i, %i, %u, op = add, engine = vector
  nki.tensor_tensor %i, %i, %u, op = add, engine = vector
  // CHECK-NEXT: penguin.scalar %u, %i<0 + 8, ui32, 0, [16], [1]>, op0 = left_shift, operand0 = 1
  nki.tensor_scalar %u, %i, op0 = left_shift, operand0 = 1
  // CHECK-NEXT: penguin.matmul %p, %x, %y, accumulate = false{{$}}
  nki.nc_matmul %p, %x, %y, accumulate = false
  return
}

// CHECK: func.func @foreign
// CHECK-NEXT: arith.addi
func.func @foreign(%n: i32) -> i32 {
  %twice = arith.addi %n, %n : i32
  return %twice : i32
}
