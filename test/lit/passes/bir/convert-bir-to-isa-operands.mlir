// RUN: neuron-opt %s --arch trn3 -p mark-accumulation-groups,lower-address-kinds,allocate-registers,reuse-weights,insert-semaphores,select-templates,convert-bir-to-isa,emit-descriptors,validate-isa | filecheck %s

// The tiles lie at 0x4000, 0x4100, 0x4200 and so on.

// CHECK-LABEL: @immediates
func.func @immediates() {
  %x = neuron.alloc base = [0, 16384] : memref<8x16xf32, "sbuf">
  %c = neuron.alloc base = [0, 16640] : memref<8x4xf32, "sbuf">
  // Inline is the default source, and so is not printed.
  // CHECK:      isa.tensor_scalar_cache_cumulative {{.*}}accumulator_cmd = load_reduce, {{.*}}num_active_channels = 8, op0 = multiply, op1 = add, imm0 = 0x40000000, imm1 = 0x3f800000
  bir.tensor_scalar_cumulative %x, %x, reduce_cmd = load_reduce, initial = 1.0, op0 = multiply, operand0 = 2.0, op1 = add
  // CHECK-NEXT: isa.tensor_scalar_cache_reduce {{.*}}imm0_src = pointer, op0 = subtract, op1 = maximum, imm1_src = pointer, imm0 = 0x4104, imm1 = 0x4108
  bir.tensor_scalar_reduce %x, %x, reduce_cmd = load_reduce, initial = %c[0:8, 2:3], op0 = subtract, operand0 = %c[0:8, 1:2], op1 = maximum
  // CHECK-NEXT: isa.dve_read_accumulator {{.*}}negated = 1
  bir.read_accumulator %c[0:8, 0:1], negate, engine = vector
  %address = neuron.register engine = vector, id = 5
  bir.register_move(%address), value = 16640, engine = vector
  %column = bir.at_register %c, %address
  // CHECK:      isa.exponential {{.*}}accumulator_cmd = reset_reduce, {{.*}}imm0_src = register, imm0 = 0x5
  bir.exponential %x, %x, reduce_cmd = reset_reduce, max_value = %column[0:8, 0:1]
  return
}

// CHECK-LABEL: @register_addresses
func.func @register_addresses(%a: memref<16x16xf32, "hbm">) {
  %x = neuron.alloc base = [0, 16384] : memref<8x16xf32, "sbuf">
  %n = neuron.alloc base = [0, 16640] : memref<1x1xi32, "sbuf">
  %r = neuron.register
  // CHECK:      isa.stream engine = vector
  // CHECK:      isa.tensor_load {{.*}}start_addr = 0x4100
  // CHECK-NEXT: isa.alu_op op = multiply, {{.*}}immediate = 0x20
  // CHECK-NEXT: isa.alu_op op = add, {{.*}}immediate = 0x4000
  // CHECK-NEXT: isa.reciprocal {{.*}}src = reg<0> step [1, 1, 1, 1] num [8, 1, 1, 1]
  bir.register_load(%r), %n
  %half = neuron.offset %x, %r, stride = 32
  bir.reciprocal %x[0:8, 0:8], %half[0:8, 0:8]
  // CHECK:      isa.stream engine = sync
  // CHECK:      isa.dma_direct2d {{.*}}src_start_addr = table<1, reg<0>>
  %rows = neuron.offset %a, %r, stride = 64
  bir.dma_copy %x, %rows[0:8, 0:16], dge_mode = hwdge, engine = sync
  return
}

// CHECK-LABEL: @sequencer
func.func @sequencer(%a: memref<4xi32, "hbm">) {
  %n = neuron.alloc base = [0, 16384] : memref<1x1xi16, "sbuf">
  %r = neuron.register engine = sync, id = 3
  %s = neuron.register engine = sync, id = 4
  // CHECK:      isa.move {{.*}}dst_registers = [3, {{.*}}immediate = [4294967295,
  bir.register_move(%r), value = -1, engine = sync
  // CHECK-NEXT: isa.move {{.*}}src_registers = [3, {{.*}}dst_registers = [4,
  bir.register_move(%s, %r), engine = sync
  // The hardware refuses a move onto itself.
  // CHECK-NEXT: isa.nop
  bir.register_move(%s, %s), engine = sync
  // CHECK-NEXT: isa.tensor_store {{.*}}dtype = int16, {{.*}}start_addr = 0x4000, {{.*}}data = [4,
  bir.register_store(%s), %n, engine = sync
  // The loader places HBM, so there an address is a variable and an offset.
  // CHECK-NEXT: isa.pseudo_tensor_load {{.*}}var_id = 1, var_offset = 8,
  bir.register_load(%r), %a[2:3], engine = sync
  return
}

// CHECK-LABEL: @indirect
func.func @indirect() {
  %t = neuron.alloc base = [0, 16384] : memref<16x64xf32, "sbuf">
  %y = neuron.alloc base = [0, 16640] : memref<16x20xf32, "sbuf">
  %i = neuron.alloc base = [0, 16896] : memref<16x4xui32, "sbuf">
  %picked = neuron.indirect %t, %i[0:16, 2:4]
  // CHECK:      isa.copy {{.*}}src = sbuf<0, 0x4004> index sbuf<0, 0x4208> num 20, {{.*}}dst = sbuf<0, 0x4100> step
  bir.tensor_copy %y, %picked<0 + 16, f32, 1, [20], [0]>, engine = vector
  // CHECK-NEXT: isa.tensor_scalar_arith {{.*}}dst = sbuf<0, 0x4000> index sbuf<0, 0x4208> num 20
  bir.tensor_scalar %picked<0 + 16, f32, 0, [20], [0]>, %y, op0 = add, operand0 = 1.0, engine = vector
  return
}

// CHECK-LABEL: @dma_transpose
func.func @dma_transpose(%a: memref<16x8xf32, "hbm">) {
  %x = neuron.alloc base = [0, 16384] : memref<8x16xf32, "sbuf">
  // CHECK: isa.dma_trigger
  // CHECK: isa.transfer src = fp32 var<1, 0x0> {{.*}}dst = fp32 sbuf<0, 0x4000> {{.*}}transpose = [16, 8]
  bir.dma_transpose %x, %a, dge_mode = none, engine = sync
  return
}
