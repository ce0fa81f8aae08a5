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
