// RUN: EACH -p convert-bir-to-isa | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal has a symbolic pattern; run lower-address-kinds before convert-bir-to-isa
  bir.reciprocal %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: bir.matmult has no group; run mark-accumulation-groups
  bir.matmult %p physical<0 + 8, f32, 0, [8], [1]>, %x physical<0 + 8, f32, 0x4000, [8], [1]>, %x physical<0 + 8, f32, 0x4000, [8], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.activation has no table for exp; run load-activation-tables
  bir.activation %x physical<0 + 8, f32, 0x4000, [8], [1]>, %x physical<0 + 8, f32, 0x4000, [8], [1]>, op = exp
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.dma_copy has no semaphore; run insert-semaphores
  bir.dma_copy %x physical<0 + 8, f32, 0x4000, [8], [1]>, %x physical<0 + 8, f32, 0x4000, [8], [1]>, dge_mode = hwdge, engine = sync
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal lacks the templates of trn2; run select-templates
  bir.reciprocal %x physical<0 + 8, f32, 0x4000, [8], [1]>, %x physical<0 + 8, f32, 0x4000, [8], [1]>
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: arith.constant cannot be lowered to bundles
  %n = arith.constant 1 : i32
  return
}

// -----

// CHECK: :[[# @LINE + 1]]: error: func.func does not end in a bir.drain; run insert-semaphores
func.func @k() {
  bir.load_activation_table set = 0
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
  %r = neuron.register
  %moved = neuron.offset %x, %r, stride = 4
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal has an offset register; run lower-address-kinds before convert-bir-to-isa
  bir.reciprocal %x physical<0 + 16, f32, 0x4000, [8], [1]>, %moved physical<0 + 16, f32, 0x4000, [8], [1]>
  return
}

// -----

func.func @k() {
  %r = neuron.register engine = sync
  // CHECK: :[[# @LINE + 1]]: error: bir.register_move names a register that has no id; run allocate-registers
  bir.register_move(%r), value = 1, engine = sync
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
  %r = neuron.register engine = vector
  %here = bir.at_register %x, %r
  // CHECK: :[[# @LINE + 1]]: error: bir.reciprocal names a register that has no id; run allocate-registers
  bir.reciprocal %x physical<0 + 16, f32, 0x4000, [8], [1]>, %here physical<0 + 16, f32, 0x4000, [8], [1]>
  return
}

// -----

func.func @k() {
  %r = neuron.register engine = sync, id = 0
  // CHECK: :[[# @LINE + 1]]: error: bir.register_move runs on the vector engine, but names a register of the sync engine
  bir.register_move(%r), value = 1, engine = vector
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
  %i = neuron.alloc base = [0, 20480] : memref<16x1xui32, "sbuf">
  %picked = neuron.indirect %x, %i
  // CHECK: :[[# @LINE + 1]]: error: a TENSOR4D operand is static, but has an indirect field
  bir.tensor_copy %x physical<0 + 16, f32, 0x4000, [8], [1]>, %picked physical<0 + 16, f32, 0x4000, [8], [0]>, engine = vector, templates = [dst: TENSOR4D, src: TENSOR4D]
  return
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
    %i = neuron.alloc base = [0, 20480] : memref<16x1xui32, "sbuf">
    %picked = neuron.indirect %x, %i
    // CHECK: :[[# @LINE + 1]]: error: a TENSOR3D operand is static, but has an indirect field
    bir.tensor_tensor %x physical<0 + 16, f32, 0x4000, [8], [1]>, %x physical<0 + 16, f32, 0x4000, [8], [1]>, %picked physical<0 + 16, f32, 0x4000, [8], [0]>, op = add, engine = vector, templates = [dst: MEM_PATTERN3D, data1: MEM_PATTERN3D, data2: TENSOR3D]
    return
  }
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
    %i = neuron.alloc base = [0, 20480] : memref<16x1xui16, "sbuf">
    %picked = neuron.indirect %x, %i
    // CHECK: :[[# @LINE + 1]]: error: a descriptor takes an index of dense 32-bit words
    bir.tensor_copy %x physical<0 + 16, f32, 0x4000, [8], [1]>, %picked physical<0 + 16, f32, 0x4000, [8], [0]>, engine = vector, templates = [dst: MEM_PATTERN4D, src: MEM_PATTERN4D]
    return
  }
}

// -----

builtin.module attributes {neuron.arch = "trn3"} {
  func.func @k() {
    %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
    %i = neuron.alloc base = [0, 20480] : memref<16x1xui32, "sbuf">
    %picked = neuron.indirect %x, %i
    // CHECK: :[[# @LINE + 1]]: error: operand0 travels as a bare address, so it cannot be indirect
    bir.tensor_scalar %x physical<0 + 16, f32, 0x4000, [8], [1]>, %x physical<0 + 16, f32, 0x4000, [8], [1]>, op0 = add, operand0 = %picked physical<0 + 16, f32, 0x4000, [1], [0]>, engine = vector, templates = [dst: MEM_PATTERN3D, data: MEM_PATTERN3D]
    return
  }
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
  %i = neuron.alloc base = [0, 20480] : memref<16x1xui32, "sbuf">
  %picked = neuron.indirect %x, %i
  // CHECK: :[[# @LINE + 1]]: error: bir.dma_copy takes no indirect operand
  bir.dma_copy %x physical<0 + 16, f32, 0x4000, [8], [1]>, %picked physical<0 + 16, f32, 0x4000, [8], [0]>, dge_mode = hwdge, engine = sync, signal = 8
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<16x8xf32, "sbuf">
  %r = neuron.register engine = sync, id = 0
  %here = bir.at_register %x, %r
  // CHECK: :[[# @LINE + 1]]: error: a queued transfer has static addresses; use dge_mode swdge
  bir.dma_copy %x physical<0 + 16, f32, 0x4000, [8], [1]>, %here physical<0 + 16, f32, 0x4000, [8], [1]>, dge_mode = none, engine = sync, signal = 8
  return
}

// -----

func.func @k() {
  %n = neuron.alloc : memref<1x1xi32, "sbuf">
  %r = neuron.register engine = sync, id = 0
  %here = bir.at_register %n, %r
  // CHECK: :[[# @LINE + 1]]: error: bir.register_load takes a static address
  bir.register_load(%r), %here physical<0 + 1, i32, 0x4000, [1], [1]>, engine = sync
  return
}
