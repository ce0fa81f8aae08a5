builtin.module attributes {neuron.arch = "trn1"} {
  func.func @product(%x: memref<4x8xf32, "hbm"> {neuron.name = "x"} loc(unknown)) -> memref<8x8xf32, "hbm"> {
    %0 = neuron.alloc base = [0, 16384] : memref<4x8xf32, "sbuf"> loc("k.py":15:0)
    bir.dma_copy %0 physical<0 + 4, f32, 0x4000, [8], [1]>, %x physical<0 + 1, f32, 0x0, [4, 8], [8, 1]>, dge_mode = none, engine = sync, signal = 8 loc("k.py":15:0)
    %1 = neuron.alloc base = [0, 0] : memref<8x8xf32, "psum"> loc("k.py":15:0)
    bir.matmult %1 physical<0 + 8, f32, 0x0, [8], [1]>, %0 physical<0 + 4, f32, 0x4000, [8], [1]>, %0 physical<0 + 4, f32, 0x4000, [8], [1]>, group = single, engine = tensor, templates = [dst: TENSOR3D, moving: TENSOR3D, stationary: TENSOR3D], wait = [8 reaches 16], signal = 5 loc("k.py":15:0)
    %2 = neuron.alloc base = [0, 16416] : memref<8x8xf32, "sbuf"> loc("k.py":15:0)
    bir.tensor_copy %2 physical<0 + 8, f32, 0x4020, [8], [1]>, %1 physical<0 + 8, f32, 0x0, [8], [1]>, engine = vector, templates = [dst: TENSOR4D, src: TENSOR4D], wait = [5 reaches 1], signal = 6 loc("k.py":15:0)
    %3 = neuron.alloc : memref<8x8xf32, "hbm"> loc(callsite("k.py":3:0 at "k.py":15:0))
    bir.dma_copy %3 physical<0 + 1, f32, 0x0, [8, 8], [8, 1]>, %2 physical<0 + 8, f32, 0x4020, [8], [1]>, dge_mode = none, engine = sync, wait = [6 reaches 1], signal = 9 loc(callsite("k.py":3:0 at "k.py":15:0))
    bir.drain wait = [9 reaches 16] loc("k.py":13:0)
    func.return %3 : memref<8x8xf32, "hbm"> loc("k.py":13:0)
  } loc("k.py":13:0)
} loc("k.py":13:0)
