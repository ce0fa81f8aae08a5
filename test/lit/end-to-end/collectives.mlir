// RUN: neuron-run %s --ranks 3 --check --explain | filecheck %s
// RUN: neuron-opt %s -p neuron-pipeline -o %t.mlir
// RUN: filecheck %s --check-prefix ISA --input-file %t.mlir
// RUN: neuron-run %t.mlir --ranks 3 --algorithm all_reduce=ring --schedule 1 --explain | filecheck %s --check-prefix RING

// Rank r picks row r of [[0, 1], [2, 3], [4, 5]]. The ranks sum their rows, and pass them on.

func.func @k() -> memref<2x2xf32, "hbm"> {
  %out = neuron.alloc : memref<2x2xf32, "hbm">
  %table = neuron.alloc : memref<1x6xf32, "sbuf">
  %own = neuron.alloc : memref<2xf32, "hbm">
  %got = neuron.alloc : memref<2x2xf32, "hbm">
  %rank = neuron.register
  nki.iota %table, steps = [1], counts = [6]
  nki.rank_id(%rank)
  %row = neuron.offset %table, %rank, stride = 8
  nki.dma_copy %own, %row[0:1, 0:2]
  nki.all_reduce %got[0:1, 0:2], %own, groups = [[0, 1, 2]], op = add
  nki.collective_permute_implicit %got[1:2, 0:2], %own, groups = [[0, 1, 2]]
  nki.dma_copy %out, %got
  return %out : memref<2x2xf32, "hbm">
}

// CHECK:      collectives.mlir:18: all_reduce (add) of 2 float32, among ranks 0-2
// CHECK-NEXT:   mesh (full, single step); a rank sends 16 bytes
// CHECK:        not ring: mesh takes precedence
// CHECK:      [rank 0] {{\[}}[6, 9],
// CHECK-NEXT: [rank 0]  [4, 5]]
// CHECK:      [rank 1]  [0, 1]]
// CHECK:      [rank 2]  [2, 3]]

// RING:      ring; a rank sends 8 to 12 bytes
// RING:      not mesh: ring is forced
// RING:      [rank 2] {{\[}}[6, 9],
// RING-NEXT: [rank 2]  [2, 3]]

// ISA:      isa.trigger_collective2 wait_mode = ge, {{.*}} update_idx = [[SUM:[0-9]+]], {{.*}} op = add, dtype = fp32, ctype = all_reduce, src0_addr = var<2, 0x0>
// ISA-NEXT: isa.collective_extension dst_addr = var<3, 0x0>, dst_step = [1, 1], dst_num = [2, 1]
// ISA-NEXT: isa.trigger_collective2 {{.*}} ctype = permute_implicit
// ISA-NEXT: isa.collective_extension dst_addr = var<3, 0x8>
// ISA:      isa.rank_id target = register
// ISA:      wait_idx = [[SUM]], semaphore_value = 1,
// ISA:      isa.groups ranks = {{\[}}[0, 1, 2]]
