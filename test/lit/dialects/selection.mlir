// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %p = neuron.alloc : memref<8x16xui8, "sbuf">
  // CHECK: nki.scalar_tensor_tensor %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add{{$}}
  nki.scalar_tensor_tensor %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add
  // CHECK: nki.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16{{$}}
  nki.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16
  // CHECK: nki.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf{{$}}
  nki.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf
  // CHECK: nki.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4, reduce_res = %c{{$}}
  nki.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4, reduce_res = %c
  // CHECK: nki.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c, reduce_res = %c{{$}}
  nki.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c, reduce_res = %c
  // CHECK: nki.tensor_copy_predicated %y, %p, %x{{$}}
  nki.tensor_copy_predicated %y, %p, %x
  // CHECK: nki.memset_predicated %y, %p, reverse_pred, value = 1.5{{$}}
  nki.memset_predicated %y, %p, reverse_pred, value = 1.5
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %p = neuron.alloc : memref<8x16xui8, "sbuf">
  // CHECK: penguin.scalar_binary %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add{{$}}
  penguin.scalar_binary %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add
  // CHECK: penguin.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16{{$}}
  penguin.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16
  // CHECK: penguin.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf{{$}}
  penguin.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf
  // CHECK: penguin.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4{{$}}
  penguin.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4
  // CHECK: penguin.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c{{$}}
  penguin.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c
  // CHECK: penguin.copy_predicated %y, %p, %x{{$}}
  penguin.copy_predicated %y, %p, %x
  // CHECK: penguin.fill_predicated %y, %p, reverse_pred, value = 1.5{{$}}
  penguin.fill_predicated %y, %p, reverse_pred, value = 1.5
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %p = neuron.alloc : memref<8x16xui8, "sbuf">
  // CHECK: bir.scalar_tensor_tensor %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add{{$}}
  bir.scalar_tensor_tensor %x, %x, %y, op0 = subtract, operand0 = %c, reverse0, op1 = add
  // CHECK: bir.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16{{$}}
  bir.iota %x, counts = [4, 4], steps = [-1, 8], offset = 3, channel_multiplier = 16
  // CHECK: bir.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf{{$}}
  bir.affine_select %y, %x, counts = [16], steps = [1], cmp_op = less, on_false_value = -inf
  // CHECK: bir.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4{{$}}
  bir.range_select %y, %x, %c, %c, reduce_cmd = reset_reduce, comp_op0 = greater, comp_op1 = less, range_start = 4
  // CHECK: bir.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c{{$}}
  bir.select_reduce %y, %p, %x, reduce_cmd = reduce, reverse_pred, on_false = %c
  // CHECK: bir.copy_predicated %y, %p, %x{{$}}
  bir.copy_predicated %y, %p, %x
  // CHECK: bir.memset_predicated %y, %p, reverse_pred, value = 1.5{{$}}
  bir.memset_predicated %y, %p, reverse_pred, value = 1.5
  return
}
