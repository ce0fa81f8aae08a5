// REQUIRES: mlir-opt

// However MLIR prints or rewrites this function, it gives the same numbers.
// DEFINE: %{run} = neuron-opt -p convert-linalg-to-nki,neuron-pipeline,interpret | filecheck %s
// RUN: cat %s | %{run}
// RUN: MLIR_OPT %s --mlir-print-debuginfo | %{run}
// RUN: MLIR_OPT %s --mlir-print-op-generic | %{run}
// RUN: MLIR_OPT %s --linalg-generalize-named-ops --linalg-fuse-elementwise-ops --linalg-fold-unit-extent-dims | %{run}
// RUN: MLIR_OPT %s --one-shot-bufferize=bufferize-function-boundaries | %{run}
// And MLIR takes what we print of it.
// RUN: neuron-opt %s | MLIR_OPT | %{run}

// The arguments count, so a @ b.T has the rows (5, 14) and (14, 50). Less the bias, that is (4, 12)
// and (13, 48), and the rows' sums of squares are 160 and 2473.
// CHECK:      // @f result0: float32[4]
// CHECK-NEXT: // [4, 13, 12, 48]
// CHECK-NEXT: // @f result1: float32[2]
// CHECK-NEXT: // [160, 2473]
func.func @f(%a: tensor<1x2x3xbf16>, %b: tensor<2x3xbf16>) -> (tensor<4xf32>, tensor<2xf32>) {
  %zero = arith.constant 0.0 : f32
  %bias = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %e0 = tensor.empty() : tensor<3x2xbf16>
  %bt = linalg.transpose ins(%b : tensor<2x3xbf16>) outs(%e0 : tensor<3x2xbf16>) permutation = [1, 0]
  %batch = tensor.expand_shape %bt [[0, 1], [2]] output_shape [1, 3, 2] : tensor<3x2xbf16> into tensor<1x3x2xbf16>
  %e1 = tensor.empty() : tensor<1x2x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e1 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %product = linalg.batch_matmul ins(%a, %batch : tensor<1x2x3xbf16>, tensor<1x3x2xbf16>) outs(%zeros : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %matrix = tensor.extract_slice %product[0, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<1x2x2xf32> to tensor<2x2xf32>
  %e2 = tensor.empty() : tensor<2x2xf32>
  %rows = linalg.broadcast ins(%bias : tensor<2xf32>) outs(%e2 : tensor<2x2xf32>) dimensions = [0]
  %less = linalg.map { arith.subf } ins(%matrix, %rows : tensor<2x2xf32>, tensor<2x2xf32>) outs(%e2 : tensor<2x2xf32>)
  %squares = linalg.square ins(%less : tensor<2x2xf32>) outs(%e2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %start = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%squares : tensor<2x2xf32>) outs(%start : tensor<2xf32>) dimensions = [1]
  %turned = linalg.transpose ins(%less : tensor<2x2xf32>) outs(%e2 : tensor<2x2xf32>) permutation = [1, 0]
  %flat = tensor.collapse_shape %turned [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
  return %flat, %sums : tensor<4xf32>, tensor<2xf32>
}
