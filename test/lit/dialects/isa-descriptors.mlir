// RUN: ROUNDTRIP

// CHECK-LABEL: @registers
func.func @registers() {
  isa.program {
    isa.stream engine = vector {
      // CHECK: isa.copy src = reg<0> step [2, 1, 1, 1] num [8, 1, 1, 1], dst = reg<63> step [1, -4, 1, 1] num [4, 2, 1, 1]
      isa.copy src = reg<0> step [2] num [8], dst = reg<63> step [1, -4] num [4, 2]
      // A word that names no register stays a number.
      // CHECK-NEXT: isa.copy src = 0x80000040 step [1, 1, 1, 1] num [8, 1, 1, 1]
      isa.copy src = 0x80000040 step [1] num [8]
      // CHECK-NEXT: isa.tensor_scalar_arith imm0_src = register, imm1_src = pointer, imm0 = 0x7, imm1 = 0x800010
      isa.tensor_scalar_arith imm0_src = register, imm0 = 7, imm1_src = pointer, imm1 = sbuf<32, 16>
    }
    isa.stream engine = gpsimd {
      // CHECK: isa.dma_direct2d dge_op = indirect, src_start_addr = table<1, reg<2>>, dst_start_addr = sbuf<0, 0x4000>
      isa.dma_direct2d dge_op = indirect, src_start_addr = var<1, reg<2>>, dst_start_addr = var<0, 0x4000>
      // CHECK-NEXT: isa.dma_extension flags = 0x1, src_idx_start_addr = reg<5>, dst_idx_start_addr = sbuf<0, 0x40>
      isa.dma_extension flags = 1, src_idx_start_addr = reg<5>, dst_idx_start_addr = 64
    }
  }
  return
}

// CHECK-LABEL: @indirect
func.func @indirect() {
  isa.program {
    isa.stream engine = vector {
      // Slots of 20, 16 and 12 bytes.
      // CHECK: isa.copy src = psum<32, 0x800> index sbuf<32, 0x40> num 20
      isa.copy src = psum<32, 2048> index sbuf<32, 64> num 20
      // CHECK-NEXT: isa.exponential dst = sbuf<0, 0x10> index reg<3> num 65535
      isa.exponential dst = sbuf<0, 16> index reg<3> num 65535
      // CHECK-NEXT: isa.max8 dst = sbuf<0, 0x0> index sbuf<0, 0x4> num 8
      isa.max8 dst = 0 index 4 num 8
    }
  }
  return
}

// CHECK-LABEL: @mx
func.func @mx() {
  isa.program {
    isa.stream engine = tensor {
      // CHECK: isa.ldweights_mx src = sbuf<0, 0x1c> scale sbuf<0, 0x107> + 12 step -1 num 32, in_dtype = fp4_e2
      isa.ldweights_mx in_dtype = fp4_e2, src = sbuf<0, 28> scale sbuf<0, 263> + 12 step -1 num 32
      // CHECK-NEXT: isa.matmul_mx src = sbuf<64, 0x0> scale sbuf<64, 0x100> + 4 index sbuf<64, 0x200> num 160
      isa.matmul_mx src = sbuf<64, 0> scale sbuf<64, 256> + 4 index sbuf<64, 512> num 160
    }
    isa.stream engine = vector {
      // CHECK: isa.quantize_mx dst = reg<1> scale reg<2> + 0 step 1 num 24
      isa.quantize_mx dst = reg<1> scale reg<2> + 0 step 1 num 24
    }
  }
  return
}
