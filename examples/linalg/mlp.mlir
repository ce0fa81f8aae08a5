// relu(x @ w1 + b1) @ w2 + b2. The hidden layer never leaves the chip.

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (j)>

func.func @mlp(%x: tensor<300x517xf32>, %w1: tensor<517x1000xf32>, %b1: tensor<1000xf32>,
               %w2: tensor<1000x517xf32>, %b2: tensor<517xf32>) -> tensor<300x517xf32> {
  %zero = arith.constant 0.0 : f32
  %wide = tensor.empty() : tensor<300x1000xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<300x1000xf32>) -> tensor<300x1000xf32>
  %product = linalg.matmul ins(%x, %w1 : tensor<300x517xf32>, tensor<517x1000xf32>)
                           outs(%zeros : tensor<300x1000xf32>) -> tensor<300x1000xf32>
  %hidden = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%product, %b1 : tensor<300x1000xf32>, tensor<1000xf32>) outs(%wide : tensor<300x1000xf32>) {
  ^bb0(%p: f32, %b: f32, %unused: f32):
    %sum = arith.addf %p, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<300x1000xf32>

  %narrow = tensor.empty() : tensor<300x517xf32>
  %bias = linalg.broadcast ins(%b2 : tensor<517xf32>) outs(%narrow : tensor<300x517xf32>) dimensions = [0]
  %y = linalg.matmul ins(%hidden, %w2 : tensor<300x1000xf32>, tensor<1000x517xf32>)
                     outs(%bias : tensor<300x517xf32>) -> tensor<300x517xf32>
  return %y : tensor<300x517xf32>
}
