// c = a_t.T @ b, tiled by hand with upstream MLIR's loops, subviews and calls.
//
//   neuron-run examples/tiled_matmul.mlir -i a_t.npy -i b.npy -o c.npz

!tile_of_a = memref<128x128xf32, strided<[256, 1], offset: ?>, "hbm">
!tile_of_b = memref<128x512xf32, strided<[1024, 1], offset: ?>, "hbm">

func.func private @add_product(%sum: memref<128x512xf32, "psum">, %a_t: !tile_of_a, %b: !tile_of_b, %is_first: i1) {
  %left = memref.alloc() : memref<128x128xf32, "sbuf">
  %right = memref.alloc() : memref<128x512xf32, "sbuf">
  nki.dma_copy %left, %a_t
  nki.dma_copy %right, %b
  scf.if %is_first {
    nki.nc_matmul %sum, %left, %right, accumulate = false
  } else {
    nki.nc_matmul %sum, %left, %right, accumulate = true
  }
  return
}

func.func @matmul(%a_t: memref<384x256xf32, "hbm">, %b: memref<384x1024xf32, "hbm">) -> memref<256x1024xf32, "hbm"> {
  %zero = arith.constant 0 : index
  %edge = arith.constant 128 : index
  %bank = arith.constant 512 : index
  %rows = arith.constant 256 : index
  %columns = arith.constant 1024 : index
  %depth = memref.dim %b, %zero : memref<384x1024xf32, "hbm">
  %c = memref.alloc() : memref<256x1024xf32, "hbm">
  scf.for %m = %zero to %rows step %edge {
    scf.for %n = %zero to %columns step %bank {
      %sum = memref.alloc() : memref<128x512xf32, "psum">
      scf.for %k = %zero to %depth step %edge {
        %a_km = memref.subview %a_t[%k, %m] [128, 128] [1, 1] : memref<384x256xf32, "hbm"> to !tile_of_a
        %b_kn = memref.subview %b[%k, %n] [128, 512] [1, 1] : memref<384x1024xf32, "hbm"> to !tile_of_b
        %is_first = arith.cmpi eq, %k, %zero : index
        func.call @add_product(%sum, %a_km, %b_kn, %is_first) : (memref<128x512xf32, "psum">, !tile_of_a, !tile_of_b, i1) -> ()
      }
      %staged = memref.alloc() : memref<128x512xf32, "sbuf">
      %c_mn = memref.subview %c[%m, %n] [128, 512] [1, 1] : memref<256x1024xf32, "hbm"> to !tile_of_b
      nki.tensor_copy %staged, %sum
      nki.dma_copy %c_mn, %staged
    }
  }
  return %c : memref<256x1024xf32, "hbm">
}
