// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui16, "sbuf">
  // CHECK: nki.gather %v, %x, %i, first_index = 512{{$}}
  nki.gather %v, %x, %i, first_index = 512
  // CHECK: nki.local_gather %v, %x, %i, num_elem_per_idx = 2{{$}}
  nki.local_gather %v, %x, %i, num_elem_per_idx = 2
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui16, "sbuf">
  // CHECK: penguin.gather %v, %x, %i, first_index = 512{{$}}
  penguin.gather %v, %x, %i, first_index = 512
  // CHECK: penguin.local_gather %v, %x, %i, num_elem_per_idx = 2{{$}}
  penguin.local_gather %v, %x, %i, num_elem_per_idx = 2
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui16, "sbuf">
  // CHECK: bir.gather %v, %x, %i, first_index = 512{{$}}
  bir.gather %v, %x, %i, first_index = 512
  // CHECK: bir.indirect_copy %v, %x, %i, num_elem_per_idx = 2{{$}}
  bir.indirect_copy %v, %x, %i, num_elem_per_idx = 2
  return
}
