// RUN: EACH -p fence-collectives | filecheck %s

neuron.shared @s : memref<8xf32, "hbm">

func.func @first() attributes {neuron.core = 0} {
  %s = neuron.get_shared @s : memref<8xf32, "hbm">
  nki.core_barrier
  // CHECK: :[[# @LINE + 1]]: error: the other core has no collective on shared HBM to go with this nki.all_to_all
  nki.all_to_all %s, %s, groups = [[0, 1]]
  return
}

func.func @second() attributes {neuron.core = 1} {
  %s = neuron.get_shared @s : memref<8xf32, "hbm">
  nki.all_to_all %s, %s, groups = [[0, 1]]
  nki.core_barrier
  return
}

// -----

neuron.shared @s : memref<8xf32, "hbm">

func.func @first() attributes {neuron.core = 0} {
  %s = neuron.get_shared @s : memref<8xf32, "hbm">
  %m = neuron.alloc : memref<3x2xui32, "hbm">
  nki.all_to_all_v %s, %s, metadata = %m, groups = [[0, 1]]
  return
}

func.func @second() attributes {neuron.core = 1} {
  %s = neuron.get_shared @s : memref<8xf32, "hbm">
  %m = neuron.alloc : memref<3x2xui32, "hbm">
  %t = neuron.alloc : memref<3x2xui32, "sbuf">
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} core 1 reads metadata of its own, which gets no receive counts
  nki.all_to_all_v %s, %s, metadata = %m, groups = [[0, 1]]
  nki.dma_copy %t, %m
  return
}
