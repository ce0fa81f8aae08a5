// softmax(q @ k.T / sqrt(517)) @ v, from bfloat16. The scores never leave the chip.

func.func @attention(%q: tensor<300x517xbf16>, %k: tensor<1000x517xbf16>,
                     %v: tensor<1000x517xbf16>) -> tensor<300x517xf32> {
  %turned = tensor.empty() : tensor<517x1000xbf16>
  %kt = linalg.transpose ins(%k : tensor<1000x517xbf16>) outs(%turned : tensor<517x1000xbf16>) permutation = [1, 0]
  %zeros = arith.constant dense<0.0> : tensor<300x1000xf32>
  %scores = linalg.matmul ins(%q, %kt : tensor<300x517xbf16>, tensor<517x1000xbf16>)
                          outs(%zeros : tensor<300x1000xf32>) -> tensor<300x1000xf32>

  %scale = arith.constant dense<0.04397995> : tensor<300x1000xf32>
  %empty = tensor.empty() : tensor<300x1000xf32>
  %scaled = linalg.mul ins(%scores, %scale : tensor<300x1000xf32>, tensor<300x1000xf32>)
                       outs(%empty : tensor<300x1000xf32>) -> tensor<300x1000xf32>
  %weights = linalg.softmax dimension(1) ins(%scaled : tensor<300x1000xf32>)
                            outs(%empty : tensor<300x1000xf32>) -> tensor<300x1000xf32>

  %start = arith.constant dense<0.0> : tensor<300x517xf32>
  %out = linalg.matmul ins(%weights, %v : tensor<300x1000xf32>, tensor<1000x517xbf16>)
                       outs(%start : tensor<300x517xf32>) -> tensor<300x517xf32>
  return %out : tensor<300x517xf32>
}
