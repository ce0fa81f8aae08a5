// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">

  // CHECK: bir.dma_copy %x physical<0 + 8, f32, 0x4000, [16], [1]>, %a physical<0 + 1, f32, 0x0, [128], [1]>, dge_mode = hwdge, engine = sync, signal = 8{{$}}
  bir.dma_copy %x physical<0 + 8, f32, 0x4000, [16], [1]>, %a physical<0 + 1, f32, 0x0, [128], [1]>, dge_mode = hwdge, engine = sync, signal = 8
  // CHECK: bir.tensor_copy %y, %x, engine = scalar, templates = [dst: TENSOR4D, src: TENSOR4D], wait = [6 reaches 2, 8 reaches 16], signal = 4{{$}}
  bir.tensor_copy %y, %x, engine = scalar, templates = [dst: TENSOR4D, src: TENSOR4D], wait = [6 reaches 2, 8 reaches 16], signal = 4
  // CHECK: bir.memset %x, value = 1.5, engine = gpsimd{{$}}
  bir.memset %x, value = 1.5, engine = gpsimd
  // CHECK: bir.stream_shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]{{$}}
  bir.stream_shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255]
  // CHECK: bir.stream_transpose %f, %x{{$}}
  bir.stream_transpose %f, %x
  // CHECK: bir.matmult %p, %x, %y, group = first, zero_region = 1{{$}}
  bir.matmult %p, %x, %y, group = first, zero_region = 1
  // CHECK: bir.tensor_tensor %x, %x, %y, op = power, engine = gpsimd{{$}}
  bir.tensor_tensor %x, %x, %y, op = power, engine = gpsimd
  // CHECK: bir.tensor_scalar %x, %y, op0 = add, operand0 = 2.0, engine = vector{{$}}
  bir.tensor_scalar %x, %y, op0 = add, operand0 = 2.0, engine = vector
  // CHECK: bir.tensor_tensor_scan %x, %x, %y, op0 = multiply, op1 = add{{$}}
  bir.tensor_tensor_scan %x, %x, %y, op0 = multiply, op1 = add
  // CHECK: bir.tensor_reduce %c, %x, op = add, axes = 1{{$}}
  bir.tensor_reduce %c, %x, op = add, axes = 1
  // CHECK: bir.reciprocal %x, %y{{$}}
  bir.reciprocal %x, %y
  // CHECK: bir.load_activation_table set = 6{{$}}
  bir.load_activation_table set = 6
  // CHECK: bir.activation %x, %y, op = log, reduce_cmd = reset{{$}}
  bir.activation %x, %y, op = log, reduce_cmd = reset
  // CHECK: bir.read_accumulator %c, engine = scalar{{$}}
  bir.read_accumulator %c, engine = scalar
  // CHECK: bir.drain wait = [8 reaches 16]{{$}}
  bir.drain wait = [8 reaches 16]
  return
}
