// RUN: neuron-opt %s -p allocate-memory,lower-address-kinds,reuse-weights --arch trn3 | filecheck %s

// CHECK-LABEL: @same_weights
func.func @same_weights() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %q = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  // CHECK: bir.matmult {{.*}}, reuses_weights
  bir.matmult %q, %w, %w
  // Other bytes may change, and the weights may be read.
  bir.reciprocal %x, %w
  // CHECK: bir.matmult {{.*}}, reuses_weights
  bir.matmult %p, %w, %x
  return
}

// The array holds only the latest weights.
// CHECK-LABEL: @replaced
func.func @replaced() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %m = neuron.alloc : memref<32x2x8xbf16, "sbuf">
  %tags = neuron.alloc : memref<32x2xui16, "sbuf">
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %x, %x
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  bir.matmult_sparse %p, %x, %m, %tags, compress_ratio = 2
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  return
}

// CHECK-LABEL: @overwritten
func.func @overwritten() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %r = neuron.register
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  bir.memset %w[0:1, 7:8], value = 0.0, engine = gpsimd
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  // A dynamic write may land anywhere in its tile.
  bir.register_move(%r), value = 0
  %moved = neuron.offset %w, %r, stride = 2
  bir.memset %moved[0:1, 0:1], value = 0.0, engine = gpsimd
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  return
}

// CHECK-LABEL: @loaded_differently
func.func @loaded_differently() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<72x8xf32, "psum">
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p[0:8, 0:8], %w, %x
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p[64:72, 0:8], %w, %x
  // CHECK: bir.matmult {{.*}}[32, 64]{{$}}
  bir.matmult %p[64:72, 0:8], %w, %x, tile_position = [0, 64], tile_size = [32, 64]
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p[0:8, 0:8], %w, %x
  // CHECK: bir.matmult {{.*}}is_transpose{{$}}
  bir.matmult %p[0:8, 0:8], %w, %x, is_transpose
  return
}

// float32 weights load in two halves, and only the second stays.
// CHECK-LABEL: @two_passes
func.func @two_passes() {
  %w = neuron.alloc : memref<8x8xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %w
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %w
  return
}

// Equal patterns at a dynamic offset need not be equal weights.
// CHECK-LABEL: @dynamic_weights
func.func @dynamic_weights() {
  %w = neuron.alloc : memref<32x8xbf16, "sbuf">
  %x = neuron.alloc : memref<32x8xbf16, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  %r = neuron.register
  bir.register_move(%r), value = 0
  %moved = neuron.offset %w, %r, stride = 2
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %moved, %x
  // CHECK: bir.matmult {{.*}}>{{$}}
  bir.matmult %p, %w, %x
  return
}
