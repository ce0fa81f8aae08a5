// RUN: EACH -p mark-accumulation-groups --arch trn3 | filecheck %s

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xbf16, "sbuf">
  %p = neuron.alloc : memref<64x64xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: bir.matmult uses a tile that has no address; run allocate-memory before mark-accumulation-groups
  bir.matmult %p, %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<64x64xf32, "psum">
  // CHECK: :[[# @LINE + 1]]: error: accumulate=True adds to dst 'p' before it is written
  bir.matmult %p, %x, %x, accumulate = true
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<64x64xf32, "psum">
  %old = neuron.alloc base = [0, 0] : memref<64x64xf32, "psum">
  bir.matmult %old, %x, %x
  bir.memset %p, value = 5.0, engine = vector
  bir.matmult %p[0:8, 0:64], %x[0:8, 0:8], %x
  // CHECK: :[[# @LINE + 1]]: error: this matmul must add to some cells of dst and overwrite others that hold data; run track-psum-sums first
  bir.matmult %p, %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<64x2xbf16, "psum">
  bir.matmult %p, %x, %x[0:8, 0:2]
  // CHECK: :[[# @LINE + 1]]: error: overwriting dst 'p' beside a live accumulation
  bir.matmult %p[0:64, 0:1], %x, %x[0:8, 0:1], accumulate = false
  bir.matmult %p, %x, %x[0:8, 0:2]
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<32x32xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<32x64xf32, "psum">
  bir.matmult %p[0:32, 0:32], %x, %x, group = first
  // CHECK: :[[# @LINE + 1]]: error: this matmul has no group, but others have; give one to all or to none
  bir.matmult %p[0:32, 0:32], %x, %x
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<32x32xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<32x64xf32, "psum">
  %r = neuron.register
  %moved = neuron.offset %p, %r, stride = 4
  // CHECK: :[[# @LINE + 1]]: error: accumulate=True adds to dst 'p' before it is written
  bir.matmult %moved[0:32, 0:32], %x, %x, accumulate = true
  return
}

// -----

func.func @k() {
  %x = neuron.alloc base = [0, 16384] : memref<32x32xbf16, "sbuf">
  %p = neuron.alloc base = [0, 0] : memref<32x64xf32, "psum">
  %i = neuron.alloc base = [0, 32768] : memref<32x1xui32, "sbuf">
  %picked = neuron.indirect %p, %i
  bir.matmult %p[0:32, 0:32], %x, %x
  // CHECK: :[[# @LINE + 1]]: error: overwriting dst 'p' beside a live accumulation in its bank needs it zeroed, which takes a strided view
  bir.matmult %picked<0 + 32, f32, 0, [32], [0]>, %x, %x, accumulate = false
  bir.matmult %p[0:32, 0:32], %x, %x
  return
}
