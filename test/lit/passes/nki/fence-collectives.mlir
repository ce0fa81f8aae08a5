// RUN: neuron-opt %s -p fence-collectives,fence-collectives | filecheck %s

neuron.shared @s : memref<2x8xf32, "hbm">

// CHECK-LABEL: @first
// CHECK:       nki.core_barrier
// CHECK-NEXT:  nki.all_reduce %s[0:1, 0:8], {{.*}} chain = initial, fenced
// CHECK-NEXT:  nki.all_reduce %s[1:2, 0:8], {{.*}} chain = final, fenced
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  nki.all_reduce %x, %x, {{.*}} op = add{{$}}
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  nki.all_to_all %s[0:1, 0:8], {{.*}} fenced
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  return
func.func @first() attributes {neuron.core = 0} {
  %s = neuron.get_shared @s : memref<2x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  nki.all_reduce %s[0:1, 0:8], %s[0:1, 0:8], groups = [[0, 1]], op = add, chain = initial
  nki.all_reduce %s[1:2, 0:8], %s[1:2, 0:8], groups = [[0, 1]], op = add, chain = final
  nki.all_reduce %x, %x, groups = [[0, 1]], op = add
  nki.all_to_all %s[0:1, 0:8], %s[0:1, 0:8], groups = [[0, 1]]
  return
}

// The chain is the same on both cores, so it goes. The last op has a row of its own, so it stays.

// CHECK-LABEL: @second
// CHECK:       nki.core_barrier
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  nki.all_reduce %x, %x
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  nki.all_to_all %s[1:2, 0:8], {{.*}} fenced
// CHECK-NEXT:  nki.core_barrier
// CHECK-NEXT:  return
func.func @second() attributes {neuron.core = 1} {
  %s = neuron.get_shared @s : memref<2x8xf32, "hbm">
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  nki.all_reduce %s[0:1, 0:8], %s[0:1, 0:8], groups = [[0, 1]], op = add, chain = initial
  nki.all_reduce %s[1:2, 0:8], %s[1:2, 0:8], groups = [[0, 1]], op = add, chain = final
  nki.all_reduce %x, %x, groups = [[0, 1]], op = add
  nki.all_to_all %s[1:2, 0:8], %s[1:2, 0:8], groups = [[0, 1]]
  return
}
