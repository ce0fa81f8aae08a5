// RUN: EACH -p verify-target | filecheck %s

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the step 40000 of nki.iota is too large
  nki.iota %x, counts = [16], steps = [40000]
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x32xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: the pattern of nki.iota has 5 dimensions
  nki.iota %x, counts = [2, 2, 2, 2, 2], steps = [1, 1, 1, 1, 1]
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: nki.range_select counts in float32
  nki.range_select %x, %x, %c, %c, comp_op0 = less, comp_op1 = less, range_start = 16777210
  return
}

// -----

func.func @k() {
  %x = neuron.alloc : memref<8x16xi32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: on_true
  nki.select_reduce %x, %x, %x
  return
}
