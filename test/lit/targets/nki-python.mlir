// RUN: neuron-opt %s -t nki-python | filecheck %s
// RUN: neuron-opt %s -p shape-split -t nki-python | filecheck %s

// CHECK:      import nki
// CHECK-NEXT: import nki.isa as nisa
// CHECK-NEXT: import nki.language as nl
// CHECK-NEXT: import numpy as np

// CHECK:      @nki.jit
// CHECK-NEXT: def views(a):
// CHECK-NEXT:     """For trn2.
// CHECK:          a: float32[4, 8, 16]
func.func @views(%a: memref<4x8x16xf32, "hbm">) -> memref<16xf32, "hbm"> {
  // CHECK:      # nki-python.mlir:16
  // CHECK-NEXT: x = nl.ndarray((8, 16), dtype=nl.float32, buffer=nl.sbuf, name="x", address=(32, 64))
  %x = neuron.alloc name = "x", address = [32, 64] : memref<8x16xf32, "sbuf">
  // CHECK: nisa.dma_copy(dst=x, src=a[2, :, :])
  nki.dma_copy %x, %a<f32, 256, [8, 16], [16, 1]>
  // CHECK: nisa.tensor_copy(dst=x[:, 0:8], src=x[:, 1:16:2], engine=nisa.engine.scalar)
  nki.tensor_copy %x[0:8, 0:8], %x<f32, 1, [8, 8], [16, 2]>, engine = scalar
  // CHECK: nisa.memset(dst=x.ap({{\[\[}}64, 8], [-1, 4]], offset=3, dtype=nl.uint8), value=1)
  nki.memset %x<ui8, 3, [8, 4], [64, -1]>, value = 1
  // CHECK: nisa.tensor_scalar(dst=x, data=x, op0=nl.maximum, operand0=float("-inf"), reverse0=True)
  nki.tensor_scalar %x, %x, op0 = maximum, operand0 = -inf, reverse0
  // CHECK: nisa.dma_compute(dst=a[0:1, :, :], srcs=[a[0:1, :, :], x], reduce_op=nl.add)
  nki.dma_copy %a[0:1, 0:8, 0:16], %x, adds
  // CHECK: return a[0, 1, :]
  %row = neuron.result %a<f32, 16, [16], [1]>
  return %row : memref<16xf32, "hbm">
}

// CHECK-NOT: host
func.func @host(%x: i32) -> i32 {
  return %x : i32
}

// CHECK:      DATA = np.frombuffer(
// CHECK:              "0000803f00000040"
// CHECK:      def dynamic(b):
func.func @dynamic(%b: memref<8x2xf32, "hbm">) {
  // CHECK: constant = nl.shared_constant(DATA)
  %c = neuron.constant "0000803f00000040" : memref<2xf32, "hbm">
  // CHECK-NEXT: start = nisa.register_alloc(0)
  %start = neuron.register
  nki.register_move(%start), value = 0
  %stop = neuron.register
  nki.register_move(%stop), value = 8
  // CHECK: def body(i):
  // CHECK:     nisa.dma_copy(dst=b.ap({{\[\[}}2, 1], [1, 2]], scalar_offset=i, indirect_dim=0), src=constant)
  // CHECK: nl.fori_loop(start, stop, body, 2)
  neuron.loop(%start, %stop) step = 2 {
    %row = neuron.offset %b, %start, stride = 8
    nki.dma_copy %row[0:1, 0:2], %c
    neuron.next
  }
  // The register changes before the view is used.
  // CHECK:      nisa.register_move(dst=count, src=stop)
  // CHECK:      nisa.register_move(dst=stop, src=0)
  // CHECK:      dst=b.ap({{\[\[}}3, 1]]).ap({{\[\[}}2, 1], [1, 2]], scalar_offset=count, indirect_dim=0)
  %late = neuron.offset %b, %stop, stride = 12
  nki.register_move(%stop), value = 0
  nki.dma_copy %late[0:1, 0:2], %c
  return
}
