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
  // CHECK: :[[# @LINE + 1]]: error: expected value, engine, event or after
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

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a register's id goes with an engine, and is 0 to 61
  %r = neuron.register id = 3
  return
}

// -----

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: a register's id goes with an engine, and is 0 to 61
  %r = neuron.register engine = sync, id = 62
  return
}

// -----

func.func @k(%r: !neuron.register) {
  // CHECK: :[[# @LINE + 1]]: error: expected the result of a neuron.register
  nki.register_move(%r), value = 1
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.register_load takes 1 register
  nki.register_load(%r, %r), %n
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: the last input of nki.register_move is either a register or a value
  nki.register_move(%r)
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: the last input of bir.register_alu is either a register or a value
  bir.register_alu(%r, %r, %r), value = 1, op = add
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: 4294967296 does not fit a register
  nki.register_move(%r), value = 4294967296
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: -2147483649 does not fit a register
  nki.register_move(%r), value = -2147483649
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %n = neuron.alloc : memref<1x2xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: src 'n' of nki.register_load has the shape (1, 2), but a register holds one element
  nki.register_load(%r), %n
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %n = neuron.alloc : memref<1x1xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'n' is float32, but a register holds an integer
  nki.register_store(%r), %n
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %n = neuron.alloc : memref<1x1xi32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: src 'n' of nki.register_load is in PSUM, but must be in SBUF or HBM
  nki.register_load(%r), %n
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: neuron.offset has the type of its source
  %y = "neuron.offset"(%x, %r) <{stride = 4 : i64}> : (memref<8x16xf32, "sbuf">, !neuron.register) -> memref<8x8xf32, "sbuf">
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  %picked = neuron.indirect %t, %i
  // CHECK: :[[# @LINE + 1]]: error: neuron.offset cannot apply to the result of neuron.indirect
  %moved = neuron.offset %picked, %r, stride = 4
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  %moved = neuron.offset %t, %r, stride = 4
  // CHECK: :[[# @LINE + 1]]: error: neuron.indirect cannot apply to the result of neuron.offset
  %picked = neuron.indirect %moved, %i
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %here = bir.at_register %x, %r
  // CHECK: :[[# @LINE + 1]]: error: bir.at_register cannot apply to the result of bir.at_register
  %again = bir.at_register %here, %r
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<16x16xf32, "hbm">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: an indirect view is of a tile in SBUF or PSUM
  %picked = neuron.indirect %t, %i
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: an index is in SBUF, not in PSUM
  %picked = neuron.indirect %t, %i
  return
}

// -----

func.func @k() {
  %r = neuron.register
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  %moved = neuron.offset %i, %r, stride = 4
  // CHECK: :[[# @LINE + 1]]: error: an index cannot itself be dynamic or indirect
  %picked = neuron.indirect %t, %moved
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: an index holds integers, not float32
  %picked = neuron.indirect %t, %t
  return
}

// -----

func.func @k() {
  %t = neuron.alloc : memref<16x16xf32, "sbuf">
  %i = neuron.alloc : memref<16x1xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the pattern reaches element 1, but the tensor has 1 element
  %picked = neuron.indirect %t, %i<0 + 16, i32, 0, [2], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.tensor_scalar_cumulative takes the reduce_cmd reset_reduce, reduce or load_reduce, not idle
  nki.tensor_scalar_cumulative %x, %x, op0 = abs, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.exponential takes the reduce_cmd idle, reset_reduce, reduce or load_reduce, not reset
  nki.exponential %x, %x, reduce_cmd = reset
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: an initial value for the accumulator goes with reduce_cmd load_reduce
  nki.exponential %x, %x, reduce_cmd = load_reduce
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: an initial value for the accumulator goes with reduce_cmd load_reduce
  nki.exponential %x, %x, reduce_cmd = reduce, initial = 1.0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.scalar_scan takes arithmetic, not bitwise_or
  penguin.scalar_scan %x, %x, reduce_cmd = reduce, op0 = bitwise_or, operand0 = 1, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: op0 = add needs operand0
  penguin.scalar_scan %x, %x, reduce_cmd = reduce, op0 = add, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: op0 = abs takes no operand0
  penguin.scalar_reduce %x, %x, reduce_cmd = reduce, op0 = abs, operand0 = 1.0, op1 = add
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: penguin.scalar_scan folds with add, subtract, multiply, maximum or minimum, not equal
  penguin.scalar_scan %x, %x, reduce_cmd = reduce, op0 = abs, op1 = equal
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: tile_position and tile_size go together, and tile_position must be a 2-D tuple
  nki.nc_matmul %p, %w, %w, tile_size = [32, 32]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} tile_size must be a 2-D tuple, not (32,)
  nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a tile has 32, 64 or 128 rows, not 48
  nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [48, 32]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a tile of 64 columns lies at 0 or 64, not 32
  nki.nc_matmul %p, %w, %w, tile_position = [0, 32], tile_size = [32, 64]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<40x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary takes 40 rows of the array, but its tile has 32
  nki.nc_matmul %p, %w, %w, tile_position = [0, 0], tile_size = [32, 32]
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a matmul in transpose mode cannot accumulate
  nki.nc_matmul %p, %w, %w, accumulate = true, is_transpose
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' of penguin.matmul has the shape (32, 8), but must be [K, 2, ...]
  penguin.matmul %p, %w, %w, perf_mode = double_row
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: moving 'mx' of nki.nc_matmul_mx has 16 partitions of 8 elements, but needs 32 of 8
  nki.nc_matmul_mx %p, %mx, %mx[0:16, 0:8], %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %p = neuron.alloc : memref<8x32xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: dst 'p' of nki.nc_matmul_mx has 8 partitions of 32 elements, but needs 8 of 8
  nki.nc_matmul_mx %p, %mx, %mx, %s, %s
  return
}

// -----

func.func @k() {
  %mx = neuron.alloc : memref<32x8xvector<4xf8E5M2>, "sbuf">
  %s = neuron.alloc : memref<4x8xui8, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: src 'x' of nki.quantize_mx has 32 partitions of 8 elements, but needs 32 of 32 to fill the containers of dst
  nki.quantize_mx %mx, %x, %s
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: compress_ratio is 2, 3 or 4, not 5
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 5
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: moving 'm' of nki.nc_matmul_sparse has the shape (32, 2, 8), but must be [K, 4, ...]
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 4
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: a sparse matmul cannot work with column tiling; give it a tile of 128 columns
  nki.nc_matmul_sparse %p, %w, %m, %tags, tile_position = [0, 0], tile_size = [32, 64], compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<16x8xbf16, "sbuf">
  %m = neuron.alloc : memref<16x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<16x2xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' of nki.nc_matmul_sparse is 16 x 8, but needs 32, 64 or 128 partitions
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x7xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  %p = neuron.alloc : memref<7x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: stationary 'w' of nki.nc_matmul_sparse is 32 x 7, but needs {{.*}} an even number of columns
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x1xui16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: tags 'tags' of nki.nc_matmul_sparse has 32 partitions of 1 element{{s?}}, but needs 32 of 2 to hold four bits for each weight
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: tags are uint16 or int16, not bfloat16
  nki.nc_matmul_sparse %p, %w, %m, %tags, compress_ratio = 2
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'a' of nki.dma_transpose must be in SBUF
  nki.dma_transpose %a, %x
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xbf16, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.dma_transpose moves one dtype of 2 or 4 bytes, not float32 to bfloat16
  nki.dma_transpose %x, %a
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8x8xi8, "hbm">
  %x = neuron.alloc : memref<8x8xi8, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.dma_transpose moves one dtype of 2 or 4 bytes, not int8
  nki.dma_transpose %x, %a
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  %x = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.dma_transpose takes 2, 3 or 4 dimensions, not the shape (8,)
  nki.dma_transpose %x, %a
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<2x3x4xf32, "hbm">
  %x = neuron.alloc : memref<4x2x3xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: dst 'x' of nki.dma_transpose has the shape (4, 2, 3), but src transposed has (4, 3, 2)
  nki.dma_transpose %x, %a
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: a DMA with dge_mode hwdge starts on the sync or scalar engine, not gpsimd
  nki.dma_transpose %x, %a, dge_mode = hwdge, engine = gpsimd
  return
}
