// RUN: neuron-opt %s -p lower-address-kinds | filecheck %s

func.func @k(%a: memref<16x16xbf16, "hbm">) {
  %x = neuron.alloc base = [64, 20480] : memref<40x16xbf16, "sbuf">
  %p = neuron.alloc base = [0, 4096] : memref<8x16xf32, "psum">
  // CHECK: bir.dma_copy %x physical<96 + 8, bf16, 0x5000, [16], [1]>, %a physical<0 + 1, bf16, 0x100, [8, 16], [16, 1]>
  bir.dma_copy %x[32:40, 0:16], %a[8:16, 0:16], dge_mode = hwdge, engine = sync
  // CHECK-NEXT: bir.activation %p physical<0 + 8, f32, 0x1010, [4], [1]>, %x physical<64 + 8, bf16, 0x5008, [4], [1]>, op = exp, bias = %x physical<64 + 8, bf16, 0x501e, [1], [1]>
  bir.activation %p[0:8, 4:8], %x[0:8, 4:8], op = exp, bias = %x[0:8, 15:16]
  return
}

// CHECK-LABEL: @arithmetic
func.func @arithmetic() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xf32, "sbuf">
  %r = neuron.register
  // CHECK:      bir.register_move(%[[R:\w+]]), value = 2, engine = vector
  bir.register_move(%r), value = 2
  // The product is taken here, so a later change of the register moves nothing.
  // CHECK:      bir.register_alu(%[[BYTES:\w+]], %[[R]]), value = 16, op = multiply, guards = {{.*}}, engine = vector
  %moved = neuron.offset %x, %r, stride = 16
  // CHECK-NOT:  bir.register_move
  bir.register_move(%r), value = 9
  // 16392 is the address of element 2.
  // CHECK:      bir.register_alu(%[[ADDRESS:\w+]], %[[BYTES]]), value = 16392, op = add, engine = vector
  // CHECK-NEXT: %[[HERE:.*]] = bir.at_register %x, %[[ADDRESS]]
  // CHECK-NEXT: bir.reciprocal %x physical<0 + 8, f32, 0x4000, [2], [1]>, %[[HERE]] physical<0 + 8, f32, 0x4008, [2], [1]>
  bir.reciprocal %x[0:8, 0:2], %moved[0:8, 2:4]
  return
}

// Offsets add up. In HBM, an address counts from the start of its buffer.
// CHECK-LABEL: @nested
func.func @nested(%a: memref<8x64xf32, "hbm">) {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xf32, "sbuf">
  %r = neuron.register
  bir.register_move(%r), value = 1
  // CHECK:      bir.register_alu(%[[ROWS:\w+]], %{{.*}}), value = 256, op = multiply, engine = sync
  %row = neuron.offset %a, %r, stride = 256
  // CHECK:      bir.register_alu(%[[COLUMNS:\w+]], %{{.*}}), value = 4, op = multiply, engine = sync
  %cell = neuron.offset %row, %r, stride = 4
  // CHECK:      bir.register_alu(%[[SUM:\w+]], %[[COLUMNS]]), value = 512, op = add, engine = sync
  // CHECK-NEXT: bir.register_alu(%[[SUM]], %[[ROWS]], %[[SUM]]), op = add, engine = sync
  // CHECK-NEXT: bir.at_register %a, %[[SUM]]
  bir.dma_copy %x[0:1, 0:8], %cell[2:3, 0:8], dge_mode = hwdge, engine = sync
  return
}

// CHECK-LABEL: @one_copy_per_engine
func.func @one_copy_per_engine() {
  %x = neuron.alloc base = [0, 16384] : memref<8x64xf32, "sbuf">
  %n = neuron.alloc base = [0, 20480] : memref<1x1xi32, "sbuf">
  // CHECK-DAG: %[[ON_SCALAR:r\w*]] = neuron.register engine = scalar
  // CHECK-DAG: %[[ON_VECTOR:r\w*]] = neuron.register engine = vector
  %r = neuron.register
  // CHECK-DAG: bir.register_load(%[[ON_SCALAR]]), %n {{.*}}, engine = scalar
  // CHECK-DAG: bir.register_load(%[[ON_VECTOR]]), %n {{.*}}, engine = vector
  bir.register_load(%r), %n
  // CHECK-DAG: bir.register_alu(%{{.*}}, %[[ON_SCALAR]]), value = 4, op = multiply, guards = {{.*}}, engine = scalar
  // CHECK-DAG: bir.register_alu(%{{.*}}, %[[ON_VECTOR]]), value = 4, op = multiply, guards = {{.*}}, engine = vector
  %moved = neuron.offset %x, %r, stride = 4
  // CHECK:     op = add, engine = vector
  // CHECK:     bir.reciprocal
  bir.reciprocal %x[0:8, 0:2], %moved[0:8, 2:4]
  // CHECK:     op = add, engine = scalar
  // CHECK:     bir.activation
  bir.activation %x[0:8, 0:2], %moved[0:8, 2:4], op = exp
  return
}

// A store happens once, on the Sync engine.
// CHECK-LABEL: @stored
func.func @stored() {
  %n = neuron.alloc base = [0, 20480] : memref<1x1xi32, "sbuf">
  %r = neuron.register
  // CHECK:      bir.register_move(%[[R:\w+]]), value = 7, engine = sync
  // CHECK-NEXT: bir.register_store(%[[R]]), %n physical<0 + 1, i32, 0x5000, [1], [1]>, engine = sync
  bir.register_move(%r), value = 7
  bir.register_store(%r), %n
  return
}

// CHECK-LABEL: @dead
func.func @dead() {
  %n = neuron.alloc base = [0, 20480] : memref<1x1xi32, "sbuf">
  %r = neuron.register
  %s = neuron.register
  // CHECK-NEXT: %n = neuron.alloc
  // CHECK-NEXT: func.return
  bir.register_load(%r), %n
  bir.register_move(%s, %r)
  %unused = neuron.offset %n, %s, stride = 4
  return
}
