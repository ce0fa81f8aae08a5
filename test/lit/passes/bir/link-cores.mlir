// RUN: neuron-opt %s -p allocate-memory,lower-address-kinds,link-cores | filecheck %s
// RUN: neuron-opt %s -p link-cores --verify-diagnostics | filecheck %s --check-prefix=EARLY

// Each core learns the partition and the byte of the other's dst. Usable SBUF starts at 16384.

// CHECK-LABEL: @first
func.func @first() attributes {neuron.core = 0} {
  %x = neuron.alloc address = [0, 0] : memref<8x16xf32, "sbuf">
  // CHECK: bir.sendrecv {{.*}} remote = [32, 17408]
  bir.sendrecv %x[0:8, 8:16], %x[0:8, 0:8], pipe = 0
  return
}

// CHECK-LABEL: @second
func.func @second() attributes {neuron.core = 1} {
  %x = neuron.alloc address = [0, 0] : memref<8x8xf32, "sbuf">
  %y = neuron.alloc address = [32, 1024] : memref<8x8xf32, "sbuf">
  // CHECK: bir.sendrecv {{.*}} remote = [0, 16416]
  // EARLY: :[[# @LINE + 1]]: error: {{.*}} run allocate-memory before link-cores
  bir.sendrecv %y, %x, pipe = 0
  return
}
