// RUN: EACH -p emit-descriptors | filecheck %s

func.func @k() {
  // CHECK: :[[# @LINE + 1]]: error: bir.drain is not an isa op; run convert-bir-to-isa before emit-descriptors
  bir.drain
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: cannot encode copy.src: 40000 is outside -32768..32767
      isa.copy src = sbuf<0, 0> step [40000] num [2]
    }
  }
  return
}

// -----

func.func @k() {
  isa.program {
    isa.stream engine = vector {
  // CHECK: :[[# @LINE + 1]]: error: cannot encode copy.src: it holds 4 values, not 5
      isa.copy src = sbuf<0, 0> step [1, 1, 1, 1, 1] num [2, 2, 2, 2, 2]
    }
  }
  return
}
