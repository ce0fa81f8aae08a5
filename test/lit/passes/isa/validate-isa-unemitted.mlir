// RUN: EACH -p validate-isa | filecheck %s

func.func @k() {
  isa.program {
    isa.stream engine = sync {
  // CHECK: :[[# @LINE + 1]]: error: isa.nop has no bytes; run emit-descriptors before validate-isa
      isa.nop
    }
  }
  return
}
