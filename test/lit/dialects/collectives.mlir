// RUN: ROUNDTRIP

// CHECK-LABEL: @calls
func.func @calls() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  %b = neuron.alloc : memref<8xf32, "hbm">
  %m = neuron.alloc : memref<4x2xui32, "hbm">
  %x = neuron.alloc : memref<8x4xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  // CHECK:      nki.all_reduce %a, %a, groups = {{\[}}[0, 1], [3, 2]], op = add, chain = initial, priority = 0
  // CHECK-NEXT: nki.all_reduce %b, %b, groups = {{\[}}[0, 1], [3, 2]], op = add, chain = final, priority = 0
  nki.all_reduce %a, %a, groups = [[0, 1], [3, 2]], op = add, chain = initial, priority = 0
  nki.all_reduce %b, %b, groups = [[0, 1], [3, 2]], op = add, chain = final, priority = 0
  // CHECK-NEXT: nki.all_gather %y, %x, groups = {{.*}}, dim = 1
  // CHECK-NEXT: nki.reduce_scatter %b[0:4], %a, groups = {{.*}}, op = maximum
  // CHECK-NEXT: nki.all_to_all %b, %a, groups
  nki.all_gather %y, %x, groups = [[0, 1]], dim = 1
  nki.reduce_scatter %b[0:4], %a, groups = [[0, 1]], op = maximum
  nki.all_to_all %b, %a, groups = [[0, 1]]
  // CHECK-NEXT: nki.all_to_all_v %b, %a, metadata = %m, groups = {{.*}}, counts_known, has_rdispls
  // CHECK-NEXT: nki.all_gather_v %b, %a, metadata = %m[0:3, 0:2], groups
  nki.all_to_all_v %b, %a, metadata = %m, groups = [[0, 1]], counts_known, has_rdispls
  nki.all_gather_v %b, %a, metadata = %m[0:3, 0:2], groups = [[0, 1]]
  // CHECK-NEXT: nki.collective_permute %b, %a, groups = {{\[}}[0, 1], [1, 0]]
  // CHECK-NEXT: nki.collective_permute_implicit %b, %a, groups = {{.*}}, chain = initial
  // CHECK-NEXT: nki.collective_permute_implicit %x, %x, groups = {{.*}}, channel = 1, chain = final
  // CHECK-NEXT: nki.collective_permute_implicit_reduce %b, %a, src1 = %b, groups = {{.*}}, op = minimum
  nki.collective_permute %b, %a, groups = [[0, 1], [1, 0]]
  nki.collective_permute_implicit %b, %a, groups = [[0, 1]], chain = initial
  nki.collective_permute_implicit %x, %x, groups = [[0, 1]], channel = 1, chain = final
  nki.collective_permute_implicit_reduce %b, %a, src1 = %b, groups = [[0, 1]], op = minimum
  // CHECK:      nki.rank_id(%r)
  // CHECK:      nki.ring_rank(%s), groups = {{.*}}, iteration = 3, channel = 1
  %r = neuron.register
  nki.rank_id(%r)
  %s = neuron.register
  nki.ring_rank(%s), groups = [[0, 1]], iteration = 3, channel = 1
  return
}

// CHECK-LABEL: @lower
func.func @lower() {
  %a = neuron.alloc : memref<8xf32, "hbm">
  %r = neuron.register
  // CHECK:      penguin.collective %a, %a, groups = {{.*}}, op = add, kind = all_reduce
  // CHECK-NEXT: penguin.rank_id(%r)
  // CHECK-NEXT: penguin.ring_rank(%r), groups = {{.*}}, iteration = 1
  penguin.collective %a, %a, groups = [[0, 1]], op = add, kind = all_reduce
  penguin.rank_id(%r)
  penguin.ring_rank(%r), groups = [[0, 1]], iteration = 1
  // CHECK-NEXT: bir.collective %a, %a, groups = {{.*}}, kind = all_to_all
  // CHECK-NEXT: bir.rank_id(%r)
  // CHECK-NEXT: bir.ring_rank(%r), groups = {{.*}}, iteration = 1
  bir.collective %a, %a, groups = [[0, 1]], kind = all_to_all
  bir.rank_id(%r)
  bir.ring_rank(%r), groups = [[0, 1]], iteration = 1
  return
}
