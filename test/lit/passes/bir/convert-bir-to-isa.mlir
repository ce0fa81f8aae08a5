// RUN: neuron-opt %s -p allocate-memory,mark-accumulation-groups,load-activation-tables,lower-address-kinds,insert-semaphores,select-templates,convert-bir-to-isa | filecheck %s

func.func @k(%a: memref<8x8xf32, "hbm">, %b: memref<8x8xbf16, "hbm">) {
  %x = neuron.alloc : memref<8x8xf32, "sbuf">
  %y = neuron.alloc : memref<8x8xf32, "sbuf">
  %p = neuron.alloc : memref<8x8xf32, "psum">
  bir.dma_copy %x, %a, dge_mode = hwdge, engine = sync
  bir.dma_copy %y, %b, dge_mode = none, engine = sync
  bir.matmult %p, %x, %y
  bir.activation %x, %p, op = sqrt, scale = 2.0
  bir.stream_transpose %y, %x
  return
}

// CHECK-LABEL: func.func @k
// CHECK-NEXT:  isa.program(%a, %b) activation_sets = [3], table = [0, 1, 2], version = 2 {
// CHECK-NEXT:  isa.stream engine = gpsimd {
// CHECK-NEXT:    isa.set_ordering_mode
// CHECK-NEXT:  }

// CHECK:       isa.stream engine = scalar {
// CHECK-NEXT:    isa.set_ordering_mode
// CHECK-NEXT:    isa.activation_table_load{{$}}
// CHECK-NEXT:    isa.activate wait_mode = ge, wait_idx = 5, update_mode = increment, update_idx = 4, semaphore_value = 1, {{.*}} func = sqrt, scale = 0x40000000

// A second wait goes in a bundle of its own. float32 takes two passes, and weights load backwards.
// CHECK:       isa.stream engine = tensor {
// CHECK-NEXT:    isa.set_ordering_mode
// CHECK-NEXT:    isa.event_semaphore wait_mode = ge, wait_idx = 8, semaphore_value = 16
// CHECK-NEXT:    isa.ldweights wait_mode = ge, wait_idx = 24, semaphore_value = 16, src = sbuf<0, 0x401c> step [-1, 1, 1] num [8, 1, 1], in_dtype = fp32, {{.*}}fp32_mode = low
// CHECK-NEXT:    isa.matmul src = sbuf<0, 0x4020> {{.*}} psum_accumulate_flags = 1, dst = psum<0, 0x0>
// CHECK-NEXT:    isa.ldweights src = {{.*}} fp32_mode = high
// CHECK-NEXT:    isa.matmul update_mode = increment, update_idx = 5, {{.*}} psum_accumulate_flags = 2

// A small transpose repeats its source to fill the block, and masks the spare lanes.
// CHECK:       isa.stream engine = vector {
// CHECK-NEXT:    isa.set_ordering_mode
// CHECK-NEXT:    isa.load_mask_select {{.*}} mask = [0, 1, 2, 3, 4, 5, 6, 7, 255,
// CHECK-NEXT:    isa.stream_transpose src = sbuf<0, 0x4000> step [1, 0, 1, 1] num [8, 4, 1, 1], {{.*}} num_active_channels = 32, mask_enable = 1

// CHECK:       isa.stream engine = sync {
// CHECK-NEXT:    isa.set_ordering_mode
// CHECK-NEXT:    isa.dma_direct2d semaphore = 8, sem_increment = 16, src_start_addr = table<1, 0x0>, {{.*}} src_elem_size = 256, dst_start_addr = sbuf<0, 0x4000>, dst_step_elem = [262144, 1], dst_num_elem = [8, 1], dst_elem_size = 32
// CHECK-NEXT:    isa.dma_trigger dma_queue_name = "q0"
// CHECK-NEXT:    isa.event_semaphore wait_mode = ge, wait_idx = 8, semaphore_value = 16, ext_wait_mode = ge, ext_wait_idx = 24, ext_wait_value = 16
// CHECK-NEXT:    isa.nop

// CHECK:       isa.queue name = "q0", semaphores = [24] {
// CHECK-NEXT:    isa.transfer src = bf16 var<2, 0x0> run 128 step [] num [], dst = fp32 sbuf<0, 0x4020> run 32 step [262144] num [8]
