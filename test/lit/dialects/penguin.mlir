// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %f = neuron.alloc : memref<16x8xf32, "sbuf">
  %p = neuron.alloc : memref<16x16xf32, "psum">

  // CHECK: penguin.dma %x<0 + 4 step 2, f32, 0, [16], [1]>, %a[0:4, 0:16], dge_mode = none, engine = sync{{$}}
  penguin.dma %x<0 + 4 step 2, f32, 0, [16], [1]>, %a[0:4, 0:16], dge_mode = none, engine = sync
  // CHECK: penguin.copy %x, %y<0 + 8, f32, 3, [4, 4], [0, 1]>{{$}}
  penguin.copy %x, %y<0 + 8, f32, 3, [4, 4], [0, 1]>
  // CHECK: penguin.fill %x[0:4, 8:16], value = nan{{$}}
  penguin.fill %x[0:4, 8:16], value = nan
  // CHECK: penguin.shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255], engine = vector{{$}}
  penguin.shuffle %x, %y, mask = [1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255], engine = vector
  // CHECK: penguin.matmul %p, %x, %y, accumulate = true{{$}}
  penguin.matmul %p, %x, %y, accumulate = true
  // CHECK: penguin.transpose %f, %x{{$}}
  penguin.transpose %f, %x
  // CHECK: penguin.binary %x<0 + 8, i32, 0, [16], [1]>, %x<0 + 8, i32, 0, [16], [1]>, %y<0 + 8, i32, 0, [16], [1]>, op = add, exact{{$}}
  penguin.binary %x<0 + 8, i32, 0, [16], [1]>, %x<0 + 8, i32, 0, [16], [1]>, %y<0 + 8, i32, 0, [16], [1]>, op = add, exact
  // CHECK: penguin.scalar %x, %y, op0 = minimum, operand0 = %c{{$}}
  penguin.scalar %x, %y, op0 = minimum, operand0 = %c
  // CHECK: penguin.scan %x, %x, %y, initial = 0.0, op0 = multiply, op1 = add{{$}}
  penguin.scan %x, %x, %y, initial = 0.0, op0 = multiply, op1 = add
  // CHECK: penguin.reduce %c, %x<0 + 8, f32, 0, [2, 4], [8, 1]>, op = add, axes = 2{{$}}
  penguin.reduce %c, %x<0 + 8, f32, 0, [2, 4], [8, 1]>, op = add, axes = 2
  // CHECK: penguin.reciprocal %x, %y{{$}}
  penguin.reciprocal %x, %y
  // CHECK: penguin.activate %x, %y, op = gelu, reduce_cmd = reduce{{$}}
  penguin.activate %x, %y, op = gelu, reduce_cmd = reduce
  // CHECK: penguin.read_accumulator %c{{$}}
  penguin.read_accumulator %c
  return
}
