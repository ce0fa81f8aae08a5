// RUN: neuron-opt %s -p order-column-tiles | filecheck %s

// CHECK-LABEL: @sorted
func.func @sorted() {
  %w = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<128x8xf32, "psum">
  // CHECK:      bir.matmult %p[0:
  // CHECK-NEXT: bir.matmult %p[32:
  // CHECK-NEXT: bir.matmult %p[64:
  bir.matmult %p[64:72, 0:8], %w, %w, tile_position = [0, 64], tile_size = [128, 64]
  bir.matmult %p[0:8, 0:8], %w, %w, tile_position = [0, 0], tile_size = [128, 32]
  bir.matmult %p[32:40, 0:8], %w, %w, tile_position = [0, 32], tile_size = [128, 32]
  return
}

// Columns 96 and up belong to the first tile too, so a new run starts there.
// CHECK-LABEL: @overlap
func.func @overlap() {
  %w = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<128x8xf32, "psum">
  // CHECK:      bir.matmult %p[0:
  // CHECK-NEXT: bir.matmult %p[64:
  // CHECK-NEXT: bir.matmult %p[32:
  // CHECK-NEXT: bir.matmult %p[96:
  bir.matmult %p[64:72, 0:8], %w, %w, tile_position = [0, 64], tile_size = [128, 64]
  bir.matmult %p[0:8, 0:8], %w, %w, tile_position = [0, 0], tile_size = [128, 32]
  bir.matmult %p[96:104, 0:8], %w, %w, tile_position = [0, 96], tile_size = [128, 32]
  bir.matmult %p[32:40, 0:8], %w, %w, tile_position = [0, 32], tile_size = [128, 32]
  return
}

// Nothing moves across another instruction, or a matmul that takes every column.
// CHECK-LABEL: @barriers
func.func @barriers() {
  %w = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<128x8xf32, "psum">
  // CHECK:      bir.matmult %p[96:
  // CHECK-NEXT: bir.memset
  // CHECK-NEXT: bir.matmult %p[64:
  // CHECK-NEXT: bir.matmult %p[0:
  // CHECK-NEXT: bir.matmult %p[32:
  bir.matmult %p[96:104, 0:8], %w, %w, tile_position = [0, 96], tile_size = [128, 32]
  bir.memset %w, value = 1.0, engine = vector
  bir.matmult %p[64:72, 0:8], %w, %w, tile_position = [0, 64], tile_size = [128, 32]
  bir.matmult %p[0:8, 0:8], %w, %w, tile_position = [0, 0], tile_size = [128, 128]
  bir.matmult %p[32:40, 0:8], %w, %w, tile_position = [0, 32], tile_size = [128, 32]
  return
}

// A matmul stays below the definition of its tile.
// CHECK-LABEL: @late_definition
func.func @late_definition() {
  %w = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<128x8xf32, "psum">
  // CHECK:      %q = neuron.alloc
  // CHECK-NEXT: bir.matmult %q[0:
  // CHECK-NEXT: bir.matmult %p[64:
  bir.matmult %p[64:72, 0:8], %w, %w, tile_position = [0, 64], tile_size = [128, 32]
  %q = neuron.alloc : memref<128x8xf32, "psum">
  bir.matmult %q[0:8, 0:8], %w, %w, tile_position = [0, 0], tile_size = [128, 32]
  return
}

// Flags that are decided depend on the order.
// CHECK-LABEL: @grouped
func.func @grouped() {
  %w = neuron.alloc : memref<8x8xbf16, "sbuf">
  %p = neuron.alloc : memref<128x8xf32, "psum">
  // CHECK:      bir.matmult %p[64:
  // CHECK-NEXT: bir.matmult %p[0:
  bir.matmult %p[64:72, 0:8], %w, %w, tile_position = [0, 64], tile_size = [128, 32], group = single
  bir.matmult %p[0:8, 0:8], %w, %w, tile_position = [0, 0], tile_size = [128, 32], group = single
  return
}
