// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui32, "sbuf">
  %n = neuron.alloc : memref<16x17xi32, "sbuf">
  %h = neuron.alloc : memref<16x8xbf16, "sbuf">
  // CHECK: nki.max8 %v, %x{{$}}
  nki.max8 %v, %x
  // CHECK: nki.find_index8 %i, %x, %v{{$}}
  nki.find_index8 %i, %x, %v
  // CHECK: nki.match_replace8 %x, %x, %v, imm = -inf, dst_idx = %i{{$}}
  nki.match_replace8 %x, %x, %v, imm = -inf, dst_idx = %i
  // CHECK: nki.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1{{$}}
  nki.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1
  // CHECK: nki.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]{{$}}
  nki.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]
  // CHECK: nki.topk %h, %i, %h, n = 100{{$}}
  nki.topk %h, %i, %h, n = 100
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui32, "sbuf">
  %n = neuron.alloc : memref<16x17xi32, "sbuf">
  %h = neuron.alloc : memref<16x8xbf16, "sbuf">
  // CHECK: penguin.max8 %v, %x{{$}}
  penguin.max8 %v, %x
  // CHECK: penguin.find_index8 %i, %x, %v{{$}}
  penguin.find_index8 %i, %x, %v
  // CHECK: penguin.match_replace8 %x, %x, %v, imm = -inf{{$}}
  penguin.match_replace8 %x, %x, %v, imm = -inf
  // CHECK: penguin.read_indices %i{{$}}
  penguin.read_indices %i
  // CHECK: penguin.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1{{$}}
  penguin.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1
  // CHECK: penguin.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]{{$}}
  penguin.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]
  // CHECK: penguin.topk %h, %i, %h, n = 100{{$}}
  penguin.topk %h, %i, %h, n = 100
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %v = neuron.alloc : memref<16x8xf32, "sbuf">
  %i = neuron.alloc : memref<16x8xui32, "sbuf">
  %n = neuron.alloc : memref<16x17xi32, "sbuf">
  %h = neuron.alloc : memref<16x8xbf16, "sbuf">
  // CHECK: bir.max8 %v, %x{{$}}
  bir.max8 %v, %x
  // CHECK: bir.find_index8 %i, %x, %v{{$}}
  bir.find_index8 %i, %x, %v
  // CHECK: bir.match_replace8 %x, %x, %v, imm = -inf{{$}}
  bir.match_replace8 %x, %x, %v, imm = -inf
  // CHECK: bir.read_indices %i{{$}}
  bir.read_indices %i
  // CHECK: bir.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1{{$}}
  bir.nonzero_with_count %n, %x, index_offset = 16, padding_val = -1
  // CHECK: bir.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]{{$}}
  bir.sequence_bounds %x[0:1, 0:16], %v[0:1, 0:8]
  // CHECK: bir.topk %h, %i, %h, n = 100{{$}}
  bir.topk %h, %i, %h, n = 100
  return
}
