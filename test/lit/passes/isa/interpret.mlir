// RUN: neuron-opt %s -p emit-descriptors,interpret | filecheck %s
// RUN: neuron-opt %s -p 'emit-descriptors,interpret{schedule=7}' | filecheck %s

// Saved results serve as inputs by name: a second run reverses the rows again.
// RUN: neuron-opt %s -p 'emit-descriptors,interpret{output="%t.npz"},interpret{inputs="%t.npz"}' | filecheck %s --check-prefix TWICE

// RUN: neuron-opt %s -p 'emit-descriptors,interpret{seed=1},interpret{seed=1}' | filecheck %s --check-prefix SEEDED

// Hand-written bundles: each row of the argument, reversed and doubled, in place.
// CHECK:      // @k a: float32[2, 4]
// CHECK-NEXT: 6, 4, 2, 0]
// CHECK-NEXT: 14, 12, 10, 8]
// TWICE:      0, 4, 8, 12]
// SEEDED:     // @k a: float32[2, 4]
// SEEDED-NEXT: [[ROW:.*]]
// SEEDED:     // @k a: float32[2, 4]
// SEEDED-NEXT: [[ROW]]
func.func @k(%a: memref<2x4xf32, "hbm">) {
  isa.program(%a) {
    isa.stream engine = sync {
      isa.dma_direct2d semaphore = 8, sem_increment = 16, src_start_addr = var<1, 0>, src_step_elem = [16, 1], src_num_elem = [2, 1], src_elem_size = 16, dst_start_addr = sbuf<0, 0x4000>, dst_step_elem = [262144, 1], dst_num_elem = [2, 1], dst_elem_size = 16, in_dtype = fp32, out_dtype = fp32
      isa.dma_direct2d wait_mode = ge, wait_idx = 6, semaphore_value = 1, semaphore = 9, sem_increment = 16, src_start_addr = sbuf<0, 0x5000>, src_step_elem = [262144, 1], src_num_elem = [2, 1], src_elem_size = 16, dst_start_addr = var<1, 0>, dst_step_elem = [16, 1], dst_num_elem = [2, 1], dst_elem_size = 16, in_dtype = fp32, out_dtype = fp32
      isa.nop wait_mode = eq, wait_idx = 9, semaphore_value = 16
    }
    isa.stream engine = vector {
      isa.tensor_scalar_arith wait_mode = ge, wait_idx = 8, semaphore_value = 16, update_mode = increment, update_idx = 6, src = sbuf<0, 0x400c> step [-1] num [4], dst = sbuf<0, 0x5000> step [1] num [4], in_dtype = fp32, out_dtype = fp32, num_active_channels = 2, op0 = multiply, imm0 = 2.0
    }
  }
  return
}
