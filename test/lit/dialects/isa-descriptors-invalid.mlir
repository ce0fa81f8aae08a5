// RUN: EACH | filecheck %s

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: an engine has 64 registers
      isa.copy src = reg<64> step [1] num [8]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: an engine has 64 registers
      isa.dma_direct2d src_start_addr = var<1, reg<64>>
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: entry 65536 of the table, with 1, does not fit an ADDR8
      isa.dma_direct2d src_start_addr = var<65536, reg<1>>
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: cannot encode dve_read_accumulator.dst: it has 8 bytes, and {{.*}} takes 10
      isa.dve_read_accumulator dst = sbuf<0, 0> index sbuf<0, 4> num 1
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: cannot encode copy.src: {{.*}} is not a MEM_PATTERN4D
      isa.copy src = sbuf<0, 0> scale sbuf<0, 64> + 0 step 1 num 32
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: cannot encode ldweights_mx.src: {{.*}} is not a MXMEM_PATTERN1D
      isa.ldweights_mx src = sbuf<0, 0> index sbuf<0, 4> num 8
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = sync {
      // CHECK: :[[# @LINE + 1]]: error: cannot encode ldweights_mx.src: 128 is outside -128..127
      isa.ldweights_mx src = sbuf<0, 0> scale sbuf<0, 64> + 0 step 128 num 32
    }
  }
  return
}
