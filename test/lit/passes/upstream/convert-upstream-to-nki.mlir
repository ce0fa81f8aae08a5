// RUN: EACH -p convert-upstream-to-nki | filecheck %s

// CHECK-LABEL: @unrolled
// CHECK:      nki.dma_copy %t, %a[0:2, 0:8]
// CHECK-NEXT: nki.memset %t[0:2, 4:8], value = 1.0
// CHECK-NEXT: neuron.alloc
// CHECK-NEXT: nki.dma_copy %t_1, %a[2:4, 0:8]
// CHECK-NEXT: func.return
func.func @unrolled(%a: memref<4x8xf32, "hbm">) {
  %zero = arith.constant 0 : index
  affine.for %i = 0 to 2 {
    %row = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
    %t = memref.alloc() : memref<2x8xf32, "sbuf">
    %rows = memref.subview %a[%row, 0] [2, 8] [1, 1] : memref<4x8xf32, "hbm"> to memref<2x8xf32, strided<[8, 1], offset: ?>, "hbm">
    nki.dma_copy %t, %rows
    %first = arith.cmpi eq, %i, %zero : index
    scf.if %first {
      %half = memref.subview %t[0, 4] [2, 4] [1, 1] : memref<2x8xf32, "sbuf"> to memref<2x4xf32, strided<[8, 1], offset: 4>, "sbuf">
      nki.memset %half, value = 1.0
    }
    memref.dealloc %t : memref<2x8xf32, "sbuf">
  }
  return
}

// -----

// A box of a strided subview of a subview that drops a dimension.
// CHECK-LABEL: @nested_views
// CHECK: nki.dma_copy %t, %a<f32, 75, [2, 2], [8, 2]>
func.func @nested_views(%a: memref<2x8x8xf32, "hbm">) {
  %t = memref.alloc() : memref<2x2xf32, "sbuf">
  %plane = memref.subview %a[1, 0, 0] [1, 8, 8] [1, 1, 1] : memref<2x8x8xf32, "hbm"> to memref<8x8xf32, strided<[8, 1], offset: 64>, "hbm">
  %odd = memref.subview %plane[0, 1] [8, 4] [1, 2] : memref<8x8xf32, strided<[8, 1], offset: 64>, "hbm"> to memref<8x4xf32, strided<[8, 2], offset: 65>, "hbm">
  nki.dma_copy %t, %odd[1:3, 1:3]
  return
}

// -----

// CHECK-NOT:   @double
// CHECK-LABEL: @calls
// CHECK-COUNT-2: nki.tensor_tensor %x, %x, %x, op = add
func.func private @double(%x: memref<2x2xf32, "sbuf">) {
  nki.tensor_tensor %x, %x, %x, op = add
  return
}
func.func @calls(%a: memref<2x2xf32, "hbm">) {
  %x = neuron.alloc : memref<2x2xf32, "sbuf">
  func.call @double(%x) : (memref<2x2xf32, "sbuf">) -> ()
  func.call @double(%x) : (memref<2x2xf32, "sbuf">) -> ()
  return
}

// -----

// CHECK-LABEL: @run_time_bound
// CHECK:      nki.register_load(%[[N:.*]]), %n
// CHECK:      neuron.loop(%[[I:.*]], %{{.*}}) step = 2 {
// CHECK-NEXT:   %[[ROW:.*]] = neuron.offset %a, %[[I]], stride = 32, most = 6
// CHECK-NEXT:   nki.dma_copy %t, %[[ROW]][0:2, 0:8]
func.func @run_time_bound(%a: memref<8x8xf32, "hbm">, %n: memref<1xi32, "hbm">) {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %word = memref.load %n[%zero] : memref<1xi32, "hbm">
  %stop = arith.index_cast %word : i32 to index
  %t = memref.alloc() : memref<2x8xf32, "sbuf">
  scf.for %i = %zero to %stop step %two {
    %rows = memref.subview %a[%i, 0] [2, 8] [1, 1] : memref<8x8xf32, "hbm"> to memref<2x8xf32, strided<[8, 1], offset: ?>, "hbm">
    nki.dma_copy %t, %rows
  }
  return
}

// -----

func.func @outside(%a: memref<4x8xf32, "hbm">) {
  affine.for %i = 0 to 4 {
    // CHECK: :[[# @LINE + 1]]: error: this takes 2 entries of dimension 0 from 3, but that has 4
    %rows = memref.subview %a[%i, 0] [2, 8] [1, 1] : memref<4x8xf32, "hbm"> to memref<2x8xf32, strided<[8, 1], offset: ?>, "hbm">
    // CHECK: i = 3
  }
  return
}

// -----

func.func @too_long(%a: memref<4xf32, "hbm">) {
  // CHECK: :[[# @LINE + 1]]: error: unrolled, this takes more instructions and iterations
  affine.for %i = 0 to 1000000000000 {
  }
  return
}

// -----

func.func @endless(%a: memref<4xf32, "hbm">) {
  // CHECK: :[[# @LINE + 1]]: error: calls are nested more than 64 deep here
  func.call @endless(%a) : (memref<4xf32, "hbm">) -> ()
  return
}

// -----

func.func private @elsewhere()
func.func @declared(%a: memref<4xf32, "hbm">) {
  // CHECK: :[[# @LINE + 1]]: error: a kernel cannot have a call of @elsewhere
  func.call @elsewhere() : () -> ()
  return
}
