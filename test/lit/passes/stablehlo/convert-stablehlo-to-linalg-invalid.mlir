// RUN: EACH -p convert-stablehlo-to-linalg | filecheck %s

// CHECK: invalid.mlir:5: error: convert-stablehlo-to-linalg does not support stablehlo.cholesky [unsupported]
func.func @f(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %y = "stablehlo.cholesky"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// -----

// CHECK: invalid.mlir:12: error: convert-stablehlo-to-linalg does not support tensor<?xf32>
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "stablehlo.abs"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK: invalid.mlir:21: error: this stablehlo.abs does not give the types that it says
func.func @f(%x: tensor<2xf32>) -> tensor<3xf32> {
  %y = "stablehlo.abs"(%x) : (tensor<2xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

// CHECK: invalid.mlir:29: error: the operands or attributes of this stablehlo.transpose do not suit it
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = "stablehlo.transpose"(%x) <{permutation = array<i64: 4>}> : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
