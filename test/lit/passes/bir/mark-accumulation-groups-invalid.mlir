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
  // CHECK: :[[# @LINE + 1]]: error: this matmul must add to some partitions of dst and overwrite others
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
