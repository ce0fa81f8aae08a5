// RUN: EACH | filecheck %s

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: all_reduce needs op
  nki.all_reduce %a, %a, groups = [[0, 1]]
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: all_to_all takes no op
  nki.all_to_all %a, %a, groups = [[0, 1]], op = add
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: all_to_all takes no channel
  nki.all_to_all %a, %a, groups = [[0, 1]], channel = 1
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: all_to_all_v needs metadata
  nki.all_to_all_v %a, %a, groups = [[0, 1]]
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: permute_implicit_reduce needs src1
  bir.collective %a, %a, groups = [[0, 1]], op = add, kind = permute_implicit_reduce
  return
}

// -----

func.func @k() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  // CHECK: :[[# @LINE + 1]]: error: the pairs {{.*}} [bad-group]
  nki.collective_permute %a, %a, groups = [[0, 1, 2]]
  return
}

// -----

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: the iteration is 0 to 65535, not -1
  nki.ring_rank(%r), groups = [[0, 1]], iteration = -1
  return
}
