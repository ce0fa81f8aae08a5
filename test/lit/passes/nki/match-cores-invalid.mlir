// RUN: EACH -p shape-split,match-cores | filecheck %s

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: nki.core_barrier needs a second core
  nki.core_barrier
  return
}

// -----

func.func @k() attributes {neuron.core = 0} {
  nki.core_barrier
  // CHECK: :[[# @LINE + 1]]: error: the cores disagree on their meeting 2: core 0 has a core_barrier {{.*}} core 1 has ended
  nki.core_barrier
  return
}

func.func @other() attributes {neuron.core = 1} {
  nki.core_barrier
  return
}

// -----

func.func @k() attributes {neuron.core = 0} {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} sendrecv of 8 x 16 float32 on pipe 0 {{.*}} sendrecv of 4 x 16 float32 on pipe 0
  nki.sendrecv %y, %x, pipe = 0
  return
}

func.func @other() attributes {neuron.core = 1} {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %y = neuron.alloc : memref<8x16xf32, "sbuf">
  nki.sendrecv %y[0:4, 0:16], %x[0:4, 0:16], pipe = 0
  return
}

// -----

func.func @k() attributes {neuron.core = 0} {
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} but core 1 has a core_barrier in a loop
  nki.core_barrier
  return
}

func.func @other() attributes {neuron.core = 1} {
  %r = neuron.register
  neuron.loop(%r) {
    nki.core_barrier
    neuron.next
  }
  return
}

// -----

// CHECK: :[[# @LINE + 1]]: error: neuron.core numbers 2 kernels in order from 0
func.func @k() attributes {neuron.core = 1} {
  nki.core_barrier
  return
}
