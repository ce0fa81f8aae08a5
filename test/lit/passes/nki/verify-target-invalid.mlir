// RUN: EACH -p verify-target | filecheck %s

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a tile of shape (256, 8) has 256 partitions, but SBUF has 128
  %t = neuron.alloc : memref<256x8xf32, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a PSUM tile starts on a bank of 2048 bytes
  %t = neuron.alloc address = [0, 100] : memref<8x8xf32, "psum">
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' starts on partition 1, but 7 partitions must start on 0, 32, 64 or 96
  nki.memset %x[1:8, 0:16], value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %p = neuron.alloc : memref<8x16xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: data1 'p' and data2 'p' are both in PSUM
  nki.tensor_tensor %x, %p, %p, op = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x600xf32, "sbuf">
  %p = neuron.alloc : memref<8x600xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: dst 'p' spans bytes 0 to 2399
  nki.nc_matmul %p, %x[0:8, 0:8], %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_scalar cannot apply power here
  nki.tensor_scalar %x, %x, op0 = power, operand0 = 2.0
  return
}
