// RUN: EACH -p emit-descriptors,interpret | filecheck %s

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: deadlock: SP bundle 0 waits for semaphore 9 >= 1, which stays at 0
      isa.nop wait_mode = ge, wait_idx = 9, semaphore_value = 1
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = scalar {
  // CHECK: :[[# @LINE + 1]]: error: no table that holds exp is loaded
      isa.activate src = sbuf<0, 0> step [1] num [4], in_dtype = fp32, dst = sbuf<0, 0> step [1] num [4], out_dtype = fp32, bias_dtype = fp32, num_active_channels = 1, func = exp
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = tensor {
  // CHECK: :[[# @LINE + 1]]: error: this multiplies by 2 x 2 weights, but its tile holds none
      isa.matmul src = sbuf<0, 0> step [1] num [4], in_dtype = fp32, fp32_mode = high, dst = psum<0, 0> step [1] num [4], num_active_rows = 2, num_active_cols = 2, row_grp = 15, col_grp = 15
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: this uses the lane mask, but none has been loaded
      isa.stream_shuffle src = sbuf<0, 0> step [1] num [4], in_dtype = fp32, dst = sbuf<0, 0> step [1] num [4], out_dtype = fp32, num_active_channels = 32
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: {{.*}} covers bytes 16380 to 16395 of its partitions, which hold 16384
      isa.memset dst_element_count = 4, num_active_channels = 64, dtype = fp32, dst = psum<0, 16380> step [1] num [4]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: the program has no variable 1
      isa.dma_direct2d semaphore = 8, sem_increment = 16, src_start_addr = var<1, 0>, src_step_elem = [16, 1], src_num_elem = [2, 1], src_elem_size = 16, dst_start_addr = sbuf<0, 0>, dst_step_elem = [262144, 1], dst_num_elem = [2, 1], dst_elem_size = 16, in_dtype = fp32, out_dtype = fp32
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: this transfer covers partitions 127 to 128 of SBUF, which has 128
      isa.dma_direct2d semaphore = 8, sem_increment = 16, src_start_addr = sbuf<0, 0>, src_step_elem = [262144, 1], src_num_elem = [2, 1], src_elem_size = 16, dst_start_addr = sbuf<127, 0>, dst_step_elem = [262144, 1], dst_num_elem = [2, 1], dst_elem_size = 16, in_dtype = fp32, out_dtype = fp32
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: the program has no transfer 0 in a queue 'q'
      isa.dma_trigger dma_queue_name = "q"
    }
  }
  return
}
