// RUN: neuron-opt %s -p convert-stablehlo-to-linalg | filecheck %s
// RUN: neuron-opt %s -p convert-stablehlo-to-linalg,convert-linalg-to-nki,neuron-pipeline | filecheck %s --check-prefix ISA

// The sign moves from the type into the op, and the call is inlined.
// CHECK:      func.func @main(%x: tensor<4x8xi32> {neuron.host = "uint32"}, %w: tensor<8x2xf32>) -> tensor<4xf32>
// CHECK:        arith.uitofp
// CHECK:        iterator_types = ["parallel", "parallel", "reduction"]
// CHECK:        arith.mulf
// CHECK:        iterator_types = ["parallel", "reduction"]
// CHECK:        arith.maximumf
// CHECK-NOT:  func.func
// ISA:        isa.tensor_reduce_arith
func.func @main(%x: tensor<4x8xui32>, %w: tensor<8x2xf32>) -> tensor<4xf32> {
  %f = "stablehlo.convert"(%x) : (tensor<4x8xui32>) -> tensor<4x8xf32>
  %y = "stablehlo.dot_general"(%f, %w) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<4x8xf32>, tensor<8x2xf32>) -> tensor<4x2xf32>
  %z = func.call @peaks(%y) : (tensor<4x2xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

func.func private @peaks(%y: tensor<4x2xf32>) -> tensor<4xf32> {
  %low = "stablehlo.constant"() <{value = dense<0xFF800000> : tensor<f32>}> : () -> tensor<f32>
  %z = "stablehlo.reduce"(%y, %low) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %m = "stablehlo.maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.return"(%m) : (tensor<f32>) -> ()
  }) : (tensor<4x2xf32>, tensor<f32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}
