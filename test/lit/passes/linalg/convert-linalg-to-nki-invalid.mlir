// RUN: EACH -p convert-linalg-to-nki | filecheck %s

// CHECK: invalid.mlir:8: error: convert-linalg-to-nki does not support math.ipowi [unsupported]
func.func @f(%x: tensor<4xi32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) {
  ^bb0(%a: i32, %out: i32):
    %r = math.ipowi %a, %a : i32
    linalg.yield %r : i32
  } -> tensor<4xi32>
  return
}

// -----

// CHECK: invalid.mlir:22: error: convert-linalg-to-nki does not support tensor.extract
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %i = linalg.index 0 : index
    %r = tensor.extract %x[%i] : tensor<4xf32>
    linalg.yield %r : f32
  } -> tensor<4xf32>
  return
}

// -----

// CHECK: invalid.mlir:32: error: convert-linalg-to-nki does not support linalg.generic with the indexing map (d0) -> ((d0 floordiv 2))
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %r = arith.negf %a : f32
    linalg.yield %r : f32
  } -> tensor<4xf32>
  return
}

// -----

// CHECK: invalid.mlir:45: error: convert-linalg-to-nki does not support this reduction in linalg.generic; the body must use its output just once, in a final addf,
func.func @f(%x: tensor<4xf32>, %o: tensor<f32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%x : tensor<4xf32>) outs(%o : tensor<f32>) {
  ^bb0(%a: f32, %out: f32):
    %r = math.fma %a, %out, %a : f32
    linalg.yield %r : f32
  } -> tensor<f32>
  return
}

// -----

// CHECK: invalid.mlir:58: error: convert-linalg-to-nki does not support linalg.generic with an output whose indices are not distinct loops
func.func @f(%x: tensor<4xf32>, %o: tensor<4x4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%o : tensor<4x4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %r = arith.negf %a : f32
    linalg.yield %r : f32
  } -> tensor<4x4xf32>
  return
}

// -----

// CHECK: invalid.mlir:76: error: convert-linalg-to-nki does not support arith.muli on i64 values whose result may need more than 32 bits
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %n = arith.bitcast %a : f32 to i32
    %w = arith.extsi %n : i32 to i64
    %m = arith.muli %w, %w : i64
    %r = arith.sitofp %m : i64 to f32
    linalg.yield %r : f32
  } -> tensor<4xf32>
  return
}

// -----

// CHECK: invalid.mlir:90: error: the hardware has no f64
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %w = arith.extf %a : f32 to f64
    %r = arith.truncf %w : f64 to f32
    linalg.yield %r : f32
  } -> tensor<4xf32>
  return
}

// -----

// CHECK: invalid.mlir:100: error: convert-linalg-to-nki does not support tensor<?xf32>; each size must be static
func.func @f(%x: tensor<?xf32>) {
  %y = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

// CHECK: invalid.mlir:109: error: convert-linalg-to-nki does not support scf.for
func.func @f(%x: tensor<4xf32>, %n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  }
  return
}

// -----

// CHECK: invalid.mlir:119: error: convert-linalg-to-nki does not support linalg.conv_2d_nchw_fchw
func.func @f(%x: memref<1x1x1x1xf32>) {
  linalg.conv_2d_nchw_fchw {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%x, %x : memref<1x1x1x1xf32>, memref<1x1x1x1xf32>) outs(%x : memref<1x1x1x1xf32>)
  return
}

// -----

// CHECK: invalid.mlir:128: error: the syntax of linalg.conv_1d is not supported
func.func @f(%x: memref<1xf32>) {
  linalg.conv_1d ins(%x, %x : memref<1xf32>, memref<1xf32>) outs(%x : memref<1xf32>)
  return
}

// -----

// CHECK: invalid.mlir:136: error: the shapes [2, 3] and [2] and [2] do not suit linalg.matvec [shape-mismatch]
func.func @f(%a: memref<2x3xf32>, %v: memref<2xf32>) {
  linalg.matvec ins(%a, %v : memref<2x3xf32>, memref<2xf32>) outs(%v : memref<2xf32>)
  return
}

// -----

// CHECK: invalid.mlir:144: error: the operands of linalg.batch_matmul do not have the ranks that it indexes
func.func @f(%a: memref<2x2xf32>) {
  linalg.batch_matmul ins(%a, %a : memref<2x2xf32>, memref<2x2xf32>) outs(%a : memref<2x2xf32>)
  return
}

// -----

// CHECK: invalid.mlir:152: error: linalg.tanh: there is no tanh of 2 inputs and one output
func.func @f(%a: memref<2xf32>) {
  linalg.tanh ins(%a, %a : memref<2xf32>, memref<2xf32>) outs(%a : memref<2xf32>)
  return
}

// -----

// CHECK: invalid.mlir:161: error: tensor.extract_slice leaves a dimension of 4 [out-of-bounds]
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %z = tensor.extract_slice %y[3] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

// CHECK: invalid.mlir:173: error: convert-linalg-to-nki does not support func.call of @f, which becomes a kernel
func.func @f(%x: memref<4xf32>) {
  linalg.exp ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}
func.func @host(%x: memref<4xf32>) {
  func.call @f(%x) : (memref<4xf32>) -> ()
  return
}

// -----

// CHECK: invalid.mlir:180: error: the hardware has no i64
func.func @f(%x: memref<4xi64>) {
  linalg.add ins(%x, %x : memref<4xi64>, memref<4xi64>) outs(%x : memref<4xi64>)
  return
}
