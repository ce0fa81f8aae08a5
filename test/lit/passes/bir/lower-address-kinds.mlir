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
