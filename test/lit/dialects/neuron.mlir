// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @k
func.func @k() -> memref<6x4xbf16, "hbm"> {
  // CHECK-NEXT: %t = neuron.alloc : memref<128x2x8xui8, "sbuf">
  %t = neuron.alloc : memref<128x2x8xui8, "sbuf">
  // CHECK-NEXT: %p = neuron.alloc name = "s\C3\BCm", address = [32, 2048], base = [32, 2048] {note} : memref<4x4xf32, "psum">
  %p = neuron.alloc name = "süm", base = [32, 2048], address = [32, 2048] {note} : memref<4x4xf32, "psum">
  // CHECK-NEXT: %mx = neuron.alloc : memref<32x4xvector<4xf8E4M3FN>, "sbuf">
  %mx = neuron.alloc : memref<32x4xvector<4xf8E4M3FN>, "sbuf">
  // CHECK-NEXT: %eye = neuron.identity : memref<24x24xbf16, "hbm">
  %eye = neuron.identity : memref<24x24xbf16, "hbm">
  // CHECK-NEXT: %r = neuron.result %eye<bf16, 24, [6, 4], [4, 1]>
  %r = neuron.result %eye<bf16, 24, [6, 4], [4, 1]>
  return %r : memref<6x4xbf16, "hbm">
}

// CHECK-LABEL: @aliases
func.func @aliases() {
  %t = neuron.alloc : memref<32x64xf32, "sbuf">
  %index = neuron.alloc : memref<32x4xui32, "sbuf">
  // CHECK: %virtual = neuron.register{{$}}
  %virtual = neuron.register
  // CHECK: %placed = neuron.register id = 61, engine = vector {note}{{$}}
  %placed = neuron.register id = 61, engine = vector {note}
  // CHECK: %moved = neuron.offset %t, %virtual, stride = 64{{$}}
  %moved = neuron.offset %t, %virtual, stride = 64
  // CHECK: %again = neuron.offset %moved, %placed, stride = -4 {note}{{$}}
  %again = neuron.offset %moved, %placed, stride = -4 {note}
  // CHECK: %picked = neuron.indirect %t, %index{{$}}
  %picked = neuron.indirect %t, %index
  // CHECK: %some = neuron.indirect %t, %index[0:16, 1:3]{{$}}
  %some = neuron.indirect %t, %index[0:16, 1:3]
  // CHECK: %strided = neuron.indirect %t, %index<0 + 32, ui32, 0, [2], [2]>{{$}}
  %strided = neuron.indirect %t, %index<0 + 32, ui32, 0, [2], [2]>
  return
}
