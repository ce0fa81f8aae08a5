builtin.module attributes {neuron.arch = "trn1"} {
  func.func @product(%x: memref<4x8xf32, "hbm"> {neuron.name = "x"} loc(unknown)) -> memref<8x8xf32, "hbm"> {
    %0 = neuron.alloc : memref<8x8xf32, "hbm"> loc(callsite("k.py":3:0 at "k.py":15:0))
    isa.program(%x, %0) {
      isa.stream engine = gpsimd {
        isa.set_ordering_mode bytes = "b1100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
      } loc("k.py":13:0)
      isa.stream engine = scalar {
        isa.set_ordering_mode bytes = "b1100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
      } loc("k.py":13:0)
      isa.stream engine = tensor {
        isa.set_ordering_mode bytes = "b1100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
        isa.ldweights wait_mode = ge, wait_idx = 8, semaphore_value = 16, src = sbuf<0, 0x401c> step [-1, 1, 1] num [8, 1, 1], in_dtype = fp32, num_active_rows = 4, num_active_cols = 8, row_grp = 0xf, col_grp = 0xf, fp32_mode = high, xbus_sel = 0x10, bytes = "011000000508000010000000000000001c400000ffff010001000800010001000a02000000000408000000000f0f100000000000000000000000000000000000" loc("k.py":15:0)
        isa.matmul src = sbuf<0, 0x4000> step [1, 1, 1] num [8, 1, 1], in_dtype = fp32, num_active_rows = 4, num_active_cols = 8, row_grp = 0xf, col_grp = 0xf, fp32_mode = low_high, xbus_sel = 0x10, psum_accumulate_flags = 1, dst = psum<0, 0x0> step [1, 1, 1] num [8, 1, 1], bytes = "02100000000000000000000000000000004000000100010001000800010001000a03000000000408000000010f0f100000000002010001000100080001000100" loc("k.py":15:0)
        isa.ldweights src = sbuf<0, 0x401c> step [-1, 1, 1] num [8, 1, 1], in_dtype = fp32, num_active_rows = 4, num_active_cols = 8, row_grp = 0xf, col_grp = 0xf, fp32_mode = low, xbus_sel = 0x10, bytes = "011000000000000000000000000000001c400000ffff010001000800010001000a01000000000408000000000f0f100000000000000000000000000000000000" loc("k.py":15:0)
        isa.matmul update_mode = increment, update_idx = 5, src = sbuf<0, 0x4000> step [1, 1, 1] num [8, 1, 1], in_dtype = fp32, num_active_rows = 4, num_active_cols = 8, row_grp = 0xf, col_grp = 0xf, fp32_mode = low_high, xbus_sel = 0x10, psum_accumulate_flags = 2, dst = psum<0, 0x0> step [1, 1, 1] num [8, 1, 1], bytes = "02100000000013050000000000000000004000000100010001000800010001000a03000000000408000000020f0f100000000002010001000100080001000100" loc("k.py":15:0)
      } loc("k.py":13:0)
      isa.stream engine = vector {
        isa.set_ordering_mode bytes = "b1100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
        isa.copy wait_mode = ge, wait_idx = 5, update_mode = increment, update_idx = 6, semaphore_value = 1, src = psum<0, 0x0> step [1, 1, 1, 1] num [8, 1, 1, 1], in_dtype = fp32, out_dtype = fp32, num_active_channels = 8, dst = sbuf<0, 0x4020> step [1, 1, 1, 1] num [8, 1, 1, 1], bytes = "46100000050513060100000000000002010001000100010008000100010001000a0a080000000000000000002040000001000100010001000800010001000100" loc("k.py":15:0)
      } loc("k.py":13:0)
      isa.stream engine = sync {
        isa.set_ordering_mode bytes = "b1100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
        isa.dma_trigger dma_queue_name = "q0", bytes = "c1100000000000000000000071300000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":15:0)
        isa.dma_trigger wait_mode = ge, wait_idx = 6, semaphore_value = 1, dma_queue_name = "q0", block_id = 1, bytes = "c1100000050600000100000071300000000000000000000000000000000000000000000000000000000000000000000001000000000000000000000000000000" loc(callsite("k.py":3:0 at "k.py":15:0))
        isa.event_semaphore wait_mode = ge, wait_idx = 9, semaphore_value = 16, bytes = "a0100000050900001000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
        isa.nop bytes = "a4100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" loc("k.py":13:0)
      } loc("k.py":13:0)
      isa.queue name = "q0", semaphores = [8, 9] {
        isa.transfer src = fp32 var<1, 0x0> run 128 step [] num [], dst = fp32 sbuf<0, 0x4000> run 32 step [262144] num [4] loc("k.py":15:0)
        isa.transfer src = fp32 sbuf<0, 0x4020> run 32 step [262144] num [8], dst = fp32 var<2, 0x0> run 256 step [] num [] loc(callsite("k.py":3:0 at "k.py":15:0))
      } loc("k.py":13:0)
      isa.tile name = "t", partitions = [0, 4], span = [16384, 16416], origin = 16384, dtype = "float32", reads = [11, 19, 27, 35, 11, 19, 27, 35], writes = [14] loc("k.py":15:0)
      isa.tile name = "t", psum, partitions = [0, 8], span = [0, 32], origin = 0, dtype = "float32", reads = [13], writes = [11, 19, 27, 35] loc("k.py":15:0)
      isa.tile name = "t", partitions = [0, 8], span = [16416, 16448], origin = 16416, dtype = "float32", reads = [22], writes = [13] loc("k.py":15:0)
    } loc("k.py":13:0)
    func.return %0 : memref<8x8xf32, "hbm"> loc("k.py":13:0)
  } loc("k.py":13:0)
} loc("k.py":13:0)
