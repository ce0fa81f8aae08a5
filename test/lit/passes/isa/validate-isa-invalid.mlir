// RUN: EACH -p emit-descriptors,validate-isa | filecheck %s

func.func @k() {
  isa.program {
    isa.stream engine = scalar {
  // CHECK: :[[# @LINE + 1]]: error: invalid memset bundle on Activation: opcode = memset runs on DVE or Pool only (rule H1)
      isa.memset dst_element_count = 4, num_active_channels = 64, dtype = fp32, dst = sbuf<0, 0> step [1] num [4]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} must start on partition 0 or 64 to cover 64 partitions (rule G1)
      isa.memset dst_element_count = 4, num_active_channels = 64, dtype = fp32, dst = sbuf<32, 0> step [1] num [4]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} writes 2-byte elements to PSUM, whose cells have 4 (rule A5)
      isa.memset dst_element_count = 4, num_active_channels = 64, dtype = bf16, dst = psum<0, 0> step [1] num [4]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: invalid nop bundle on SP: byte 63 = 0x1 is reserved and must be zero (rule H4)
      isa.bundle bytes = "a4100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001"
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.queue name = "q", semaphores = [8] {
  // CHECK: :[[# @LINE + 1]]: error: invalid transfer: {{.*}} moves 4 bytes, but the source yields 8 (rule D1)
      isa.transfer src = fp32 sbuf<0, 0> run 8 step [] num [], dst = fp32 sbuf<0, 8> run 4 step [] num []
    }
  }
  return
}
