// RUN: ROUNDTRIP

func.func @k(%a: memref<8x16xf32, "hbm">) {
  // CHECK: isa.program(%a) activation_sets = [6], fp8_form = "float8_e4m3fn" {
  isa.program(%a) activation_sets = [6], fp8_form = "float8_e4m3fn" {
    // CHECK-NEXT: isa.stream engine = vector {
    isa.stream engine = vector {
      // Spare dimensions are filled, and a float stands for its bits.
      // CHECK-NEXT: isa.memset wait_mode = ge, wait_idx = 8, semaphore_value = 16, dst_element_count = 16, dtype = fp32, num_active_channels = 8, set_value = 0x3f800000, dst = psum<32, 0x800> step [-1, 1, 1, 1] num [16, 1, 1, 1]
      isa.memset dst = psum<32, 2048> step [-1] num [16], dst_element_count = 16, dtype = fp32, num_active_channels = 8, set_value = 1.0, wait_mode = ge, wait_idx = 8, semaphore_value = 16
      // Values that no validator would pass can be written too.
      // CHECK-NEXT: isa.copy src = reg<60> step [1, 1, 1, 1] num [0, 1, 1, 1], in_dtype = 99
      isa.copy src = 0x8000003c step [1] num [0], in_dtype = 99
      // CHECK-NEXT: isa.nop bytes = "a4100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
      isa.nop bytes = "a4100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
      // CHECK-NEXT: isa.bundle bytes = "ff100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
      isa.bundle bytes = "ff100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
    // CHECK: isa.stream engine = sync {
    isa.stream engine = sync {
      // CHECK-NEXT: isa.dma_direct2d src_start_addr = var<1, 0x40>, src_step_elem = [-64, 1], dst_start_addr = 0x8000000000000504
      isa.dma_direct2d src_start_addr = var<1, 64>, src_step_elem = [-64, 1], dst_start_addr = 0x8000000000000504
      // CHECK-NEXT: isa.dma_trigger dma_queue_name = "q0", block_id = 1
      isa.dma_trigger dma_queue_name = "q0", block_id = 1
    }
    // CHECK: isa.stream engine = tensor {
    // CHECK-NEXT: }
    isa.stream engine = tensor {}
    // CHECK-NEXT: isa.queue name = "q0", semaphores = [8, 9] {
    isa.queue name = "q0", semaphores = [8, 9] {
      // CHECK-NEXT: isa.transfer src = fp32 var<1, 0x0> run 512 step [] num [], dst = bf16 sbuf<0, 0x4000> run 32 step [262144] num [8]
      isa.transfer src = fp32 var<1, 0> run 512 step [] num [], dst = bf16 sbuf<0, 0x4000> run 32 step [262144] num [8]
    }
  }
  return
}
