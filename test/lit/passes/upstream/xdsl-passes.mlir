// RUN: neuron-opt %s -p canonicalize,cse,dce | filecheck %s
// RUN: xdsl-opt %s -p canonicalize,cse,dce | filecheck %s

// CHECK-LABEL: @simplified
// CHECK-NEXT: %x = neuron.alloc
// CHECK-NEXT: %manual = neuron.alloc
// CHECK-NEXT: %r = neuron.register
// CHECK-NEXT: nki.dma_copy %x, %a
// CHECK-NEXT: nki.tensor_tensor %x, %x, %x, op = add
// CHECK-NEXT: nki.tensor_tensor %x, %x, %x, op = add
// CHECK-NEXT: nki.memset %manual
// CHECK-NEXT: nki.register_move(%r)
// CHECK-NEXT: %here = neuron.offset
// CHECK-NEXT: nki.dma_copy %here[0:1, 0:2], %x[0:1, 0:2]
// CHECK-NEXT: nki.dma_copy %x[1:2, 0:2], %here[0:1, 0:2]
// CHECK-NEXT: func.return
func.func @simplified(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  %unused = neuron.alloc : memref<2x2xf32, "sbuf">
  %unread = neuron.alloc : memref<2x2xf32, "sbuf">
  %manual = neuron.alloc address = [0, 0] : memref<2x2xf32, "sbuf">
  %r = neuron.register
  %spare = neuron.register
  nki.dma_copy %x, %a
  nki.dma_copy %x, %a
  nki.tensor_tensor %x, %x, %x, op = add
  nki.tensor_tensor %x, %x, %x, op = add
  nki.tensor_copy %unread, %x
  nki.tensor_copy %x, %x
  nki.memset %manual, value = 1.0
  nki.register_move(%r), value = 1
  %here = neuron.offset %a, %r, stride = 8
  %same = neuron.offset %a, %r, stride = 8
  nki.dma_copy %here[0:1, 0:2], %x[0:1, 0:2]
  nki.dma_copy %x[1:2, 0:2], %same[0:1, 0:2]
  return
}

// A tile that is read only through a subview is still read.
// CHECK-LABEL: @viewed
// CHECK: nki.memset
func.func @viewed(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x4xf32, "sbuf">
  %left = memref.subview %x[0, 0] [2, 2] [1, 1] : memref<2x4xf32, "sbuf"> to memref<2x2xf32, strided<[4, 1]>, "sbuf">
  nki.memset %x, value = 1.0
  nki.dma_copy %a, %left
  return
}
