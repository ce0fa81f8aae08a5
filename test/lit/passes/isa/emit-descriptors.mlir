// RUN: neuron-opt %s -p emit-descriptors,validate-isa | filecheck %s

func.func @k() {
  isa.program {
    isa.stream engine = tensor {
      // CHECK: bytes = "01100000051b00001000000000000000fe400000ffff000000008000010001000600000000008080000000000f0f000000000000000000000000000000000000"
      isa.ldweights wait_mode = ge, wait_idx = 27, semaphore_value = 16, src = sbuf<0, 16638> step [-1, 0, 0] num [128, 1, 1], in_dtype = bf16, num_active_rows = 128, num_active_cols = 128, row_grp = 0xf, col_grp = 0xf
    }
    isa.stream engine = vector {
      // CHECK: bytes = "49100000000000000000000000000000000000000000000000000000000100000600800000000000803f00000010000001000000000000000001010001000100"
      isa.memset dst_element_count = 256, dtype = bf16, num_active_channels = 128, set_value = 0x3f80, dst = sbuf<0, 0x1000> step [1, 0, 0, 0] num [256, 1, 1, 1]
    }
  }
  return
}
