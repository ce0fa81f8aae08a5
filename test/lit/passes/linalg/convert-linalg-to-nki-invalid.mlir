// RUN: EACH -p convert-linalg-to-nki | filecheck %s

// CHECK: :[[# @LINE + 2]]: error: convert-linalg-to-nki does not support this reduction in linalg.generic; the body must use its output just once, in a final addf,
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

// CHECK: :[[# @LINE + 2]]: error: convert-linalg-to-nki does not support linalg.generic with an output whose indices are not distinct loops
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

// CHECK: :[[# @LINE + 1]]: error: convert-linalg-to-nki does not support tensor<?xf32>; each size must be static
func.func @f(%x: tensor<?xf32>) {
  %y = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

// CHECK: :[[# @LINE + 2]]: error: the shapes [2, 3] and [2] and [2] do not suit linalg.matvec [shape-mismatch]
func.func @f(%a: memref<2x3xf32>, %v: memref<2xf32>) {
  linalg.matvec ins(%a, %v : memref<2x3xf32>, memref<2xf32>) outs(%v : memref<2xf32>)
  return
}

// -----

// CHECK: :[[# @LINE + 2]]: error: the operands of linalg.batch_matmul do not have the ranks that it indexes
func.func @f(%a: memref<2x2xf32>) {
  linalg.batch_matmul ins(%a, %a : memref<2x2xf32>, memref<2x2xf32>) outs(%a : memref<2x2xf32>)
  return
}

// -----

// CHECK: :[[# @LINE + 2]]: error: linalg.tanh: there is no tanh of 2 inputs and one output
func.func @f(%a: memref<2xf32>) {
  linalg.tanh ins(%a, %a : memref<2xf32>, memref<2xf32>) outs(%a : memref<2xf32>)
  return
}

// -----

// CHECK: :[[# @LINE + 3]]: error: tensor.extract_slice leaves a dimension of 4 [out-of-bounds]
func.func @f(%x: tensor<4xf32>) {
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %z = tensor.extract_slice %y[3] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

// CHECK: :[[# @LINE + 3]]: error: convert-linalg-to-nki does not support @f, which calls itself
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %z = func.call @f(%y) : (tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

// CHECK: :[[# @LINE + 3]]: error: convert-linalg-to-nki does not support the constant 8589934592, which needs more than 32 bits
func.func @f(%x: tensor<4xi64>) -> tensor<4xi64> {
  %y = linalg.map ins(%x : tensor<4xi64>) outs(%x : tensor<4xi64>) (%a: i64) {
    %big = arith.constant 8589934592 : i64
    %r = arith.addi %a, %big : i64
    linalg.yield %r : i64
  }
  return %y : tensor<4xi64>
}
