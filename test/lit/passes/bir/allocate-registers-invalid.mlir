// RUN: EACH -p allocate-registers | filecheck %s

func.func @k() {
  %r = neuron.register
  // CHECK: :[[# @LINE + 1]]: error: bir.register_move names a virtual register; run lower-address-kinds before allocate-registers
  bir.register_move(%r), value = 1
  return
}

// -----

func.func @k() {
  %r0 = neuron.register engine = sync
  %r1 = neuron.register engine = sync
  %r2 = neuron.register engine = sync
  %r3 = neuron.register engine = sync
  %r4 = neuron.register engine = sync
  %r5 = neuron.register engine = sync
  %r6 = neuron.register engine = sync
  %r7 = neuron.register engine = sync
  %r8 = neuron.register engine = sync
  %r9 = neuron.register engine = sync
  %r10 = neuron.register engine = sync
  %r11 = neuron.register engine = sync
  %r12 = neuron.register engine = sync
  %r13 = neuron.register engine = sync
  %r14 = neuron.register engine = sync
  %r15 = neuron.register engine = sync
  %r16 = neuron.register engine = sync
  %r17 = neuron.register engine = sync
  %r18 = neuron.register engine = sync
  %r19 = neuron.register engine = sync
  %r20 = neuron.register engine = sync
  %r21 = neuron.register engine = sync
  %r22 = neuron.register engine = sync
  %r23 = neuron.register engine = sync
  %r24 = neuron.register engine = sync
  %r25 = neuron.register engine = sync
  %r26 = neuron.register engine = sync
  %r27 = neuron.register engine = sync
  %r28 = neuron.register engine = sync
  %r29 = neuron.register engine = sync
  %r30 = neuron.register engine = sync
  %r31 = neuron.register engine = sync
  %r32 = neuron.register engine = sync
  %r33 = neuron.register engine = sync
  %r34 = neuron.register engine = sync
  %r35 = neuron.register engine = sync
  %r36 = neuron.register engine = sync
  %r37 = neuron.register engine = sync
  %r38 = neuron.register engine = sync
  %r39 = neuron.register engine = sync
  %r40 = neuron.register engine = sync
  %r41 = neuron.register engine = sync
  %r42 = neuron.register engine = sync
  %r43 = neuron.register engine = sync
  %r44 = neuron.register engine = sync
  %r45 = neuron.register engine = sync
  %r46 = neuron.register engine = sync
  %r47 = neuron.register engine = sync
  %r48 = neuron.register engine = sync
  %r49 = neuron.register engine = sync
  %r50 = neuron.register engine = sync
  %r51 = neuron.register engine = sync
  %r52 = neuron.register engine = sync
  %r53 = neuron.register engine = sync
  %r54 = neuron.register engine = sync
  %r55 = neuron.register engine = sync
  %r56 = neuron.register engine = sync
  %r57 = neuron.register engine = sync
  %r58 = neuron.register engine = sync
  %r59 = neuron.register engine = sync
  %r60 = neuron.register engine = sync
  %r61 = neuron.register engine = sync
  %r62 = neuron.register engine = sync
  bir.register_alu(%r0, %r1, %r2), op = add, engine = sync
  bir.register_alu(%r3, %r4, %r5), op = add, engine = sync
  bir.register_alu(%r6, %r7, %r8), op = add, engine = sync
  bir.register_alu(%r9, %r10, %r11), op = add, engine = sync
  bir.register_alu(%r12, %r13, %r14), op = add, engine = sync
  bir.register_alu(%r15, %r16, %r17), op = add, engine = sync
  bir.register_alu(%r18, %r19, %r20), op = add, engine = sync
  bir.register_alu(%r21, %r22, %r23), op = add, engine = sync
  bir.register_alu(%r24, %r25, %r26), op = add, engine = sync
  bir.register_alu(%r27, %r28, %r29), op = add, engine = sync
  bir.register_alu(%r30, %r31, %r32), op = add, engine = sync
  bir.register_alu(%r33, %r34, %r35), op = add, engine = sync
  bir.register_alu(%r36, %r37, %r38), op = add, engine = sync
  bir.register_alu(%r39, %r40, %r41), op = add, engine = sync
  bir.register_alu(%r42, %r43, %r44), op = add, engine = sync
  bir.register_alu(%r45, %r46, %r47), op = add, engine = sync
  bir.register_alu(%r48, %r49, %r50), op = add, engine = sync
  bir.register_alu(%r51, %r52, %r53), op = add, engine = sync
  bir.register_alu(%r54, %r55, %r56), op = add, engine = sync
  bir.register_alu(%r57, %r58, %r59), op = add, engine = sync
  // CHECK: :[[# @LINE + 1]]: error: the sync engine has 62 registers, and all are live here; load each value closer to its use
  bir.register_alu(%r60, %r61, %r62), op = add, engine = sync
  bir.register_alu(%r0, %r1, %r2), op = add, engine = sync
  bir.register_alu(%r3, %r4, %r5), op = add, engine = sync
  bir.register_alu(%r6, %r7, %r8), op = add, engine = sync
  bir.register_alu(%r9, %r10, %r11), op = add, engine = sync
  bir.register_alu(%r12, %r13, %r14), op = add, engine = sync
  bir.register_alu(%r15, %r16, %r17), op = add, engine = sync
  bir.register_alu(%r18, %r19, %r20), op = add, engine = sync
  bir.register_alu(%r21, %r22, %r23), op = add, engine = sync
  bir.register_alu(%r24, %r25, %r26), op = add, engine = sync
  bir.register_alu(%r27, %r28, %r29), op = add, engine = sync
  bir.register_alu(%r30, %r31, %r32), op = add, engine = sync
  bir.register_alu(%r33, %r34, %r35), op = add, engine = sync
  bir.register_alu(%r36, %r37, %r38), op = add, engine = sync
  bir.register_alu(%r39, %r40, %r41), op = add, engine = sync
  bir.register_alu(%r42, %r43, %r44), op = add, engine = sync
  bir.register_alu(%r45, %r46, %r47), op = add, engine = sync
  bir.register_alu(%r48, %r49, %r50), op = add, engine = sync
  bir.register_alu(%r51, %r52, %r53), op = add, engine = sync
  bir.register_alu(%r54, %r55, %r56), op = add, engine = sync
  bir.register_alu(%r57, %r58, %r59), op = add, engine = sync
  return
}
