// RUN: EACH | filecheck %s

func.func @k() {
  // CHECK: holds 8 bytes, not 4
  %c = neuron.constant "0000803f" : memref<2xf32, "hbm">
  return
}

// -----

func.func @k() {
  // CHECK: pairs of hexadecimal digits
  %c = neuron.constant "1.0" : memref<1xf32, "hbm">
  return
}

// -----

func.func @k() {
  // CHECK: a constant is in HBM, not SBUF
  %c = neuron.constant "00" : memref<1x1xi8, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: the host prints only buffers in HBM
  %t = neuron.alloc prefix = "tile" : memref<1x1xi8, "sbuf">
  return
}

// -----

func.func @k() {
  // CHECK: an element of memref<2xf32, "hbm"> holds 4 bytes, not 8
  %c = neuron.constant splat "0000803f00000040" : memref<2xf32, "hbm">
  return
}
