// RUN: EACH | filecheck %s

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: the hardware has no f64
  %t = neuron.alloc : memref<8x8xf64, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} needs a static shape
  %t = neuron.alloc : memref<8x?xf32, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: the memory space of {{.*}} must be "sbuf", "psum" or "hbm"
  %t = neuron.alloc : memref<8x8xf32, "dram">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: an address is a (partition, byte) pair in SBUF or PSUM
  %t = neuron.alloc address = [0, 0] : memref<8x8xf32, "hbm">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: an identity is a square matrix in HBM
  %t = neuron.identity : memref<8x4xf32, "hbm">
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: %later is not defined above this [syntax]
  nki.memset %later, value = 0.0
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: nki.memset uses a value before its definition
  "nki.memset"(%x) <{dst = #neuron.view<f32, 0, [8, 16], [16, 1]>, value = 0 : i64}> : (memref<8x16xf32, "sbuf">) -> ()
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.memset has 1 patterns but 2 buffers
  "nki.memset"(%x, %x) <{dst = #neuron.view<f32, 0, [8], [16]>, value = 0 : i64}> : (memref<8x16xf32, "sbuf">, memref<8x16xf32, "sbuf">) -> ()
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: expected non-empty ranges within [0:8, 0:16]
  nki.memset %x[0:8, 0:17], value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the pattern reaches element 16, but the tensor has 16 elements per partition [out-of-bounds]
  nki.memset %x<f32, 1, [8, 16], [16, 1]>, value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} must be the tile's 16 elements per partition, not 4
  nki.memset %x<f32, 0, [8, 4], [4, 1]>, value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: expected value or engine
  nki.memset %x, colour = 1
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: property 'value' expected
  nki.memset %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: expected bypass, add, subtract
  nki.tensor_tensor %x, %x, %x, op = divide
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_tensor needs an operator of two operands, not abs
  nki.tensor_tensor %x, %x, %x, op = abs
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: add and bitwise_or cannot share an instruction
  nki.tensor_scalar %x, %x, op0 = add, operand0 = 1, op1 = bitwise_or, operand1 = 1
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the Scalar engine's accumulator has no load_reduce
  nki.activation %x, %x, op = exp, reduce_cmd = load_reduce
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the pattern reaches partition 11, but the tensor has 8 partitions
  penguin.copy %x, %x<4 + 8, f32, 0, [16], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: data has 1 free dimensions, so 2 cannot be folded
  penguin.reduce %x, %x, op = add, axes = 2
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' of penguin.transpose has 8 partitions of 16 elements, but needs 16 of 8
  penguin.transpose %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' of penguin.matmul is in SBUF, but must be in PSUM
  penguin.matmul %x, %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.fill takes #neuron.tile patterns, not #neuron.view
  "penguin.fill"(%x) <{dst = #neuron.view<f32, 0, [8], [16]>, value = 0 : i64}> : (memref<8x16xf32, "sbuf">) -> ()
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.memset can run on several engines, so it must name one
  bir.memset %x, value = 0.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal runs on the vector engine, not scalar
  bir.reciprocal %x, %x, engine = scalar
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: this address is not aligned for float32
  bir.reciprocal %x, %x physical<0 + 8, f32, 0x4002, [16], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} leaves SBUF
  bir.reciprocal %x, %x physical<125 + 8, f32, 0x4000, [16], [1]>
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: activation sets are 0 to 20, not 21
  bir.load_activation_table set = 21
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: 'isa.nop' expects parent op 'isa.stream'
  isa.nop
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a program holds one stream per engine
  isa.program {
    isa.stream engine = sync {}
    isa.stream engine = sync {}
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: cannot encode nop.wait_idx: 256 is outside 0..255
      isa.nop wait_idx = 256
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: the bytes of isa.nop disagree with its fields
      isa.nop wait_idx = 1, bytes = "a4100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: bytes must spell 64 bytes
      isa.bundle bytes = "a410"
    }
  }
  return
}
