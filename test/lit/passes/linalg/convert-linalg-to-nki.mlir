// RUN: neuron-opt %s -p convert-linalg-to-nki | filecheck %s

// A ragged contraction accumulates in one PSUM tile, and its consumer takes it from there.
// CHECK:      func.func @layer(%a: memref<130x8xbf16, "hbm">, %b: memref<130x16xbf16, "hbm">) -> memref<8x16xf32, "hbm">
// CHECK-NEXT:   %[[OUT:.*]] = neuron.alloc : memref<8x16xf32, "hbm">
// CHECK:        nki.dma_copy %[[A0:.*]], %a[0:128, 0:8]
// CHECK:        nki.dma_copy %[[B0:.*]], %b[0:128, 0:16]
// CHECK-NEXT:   %[[SUM:.*]] = neuron.alloc : memref<8x16xf32, "psum">
// CHECK-NEXT:   nki.nc_matmul %[[SUM]], %[[A0]], %[[B0]], accumulate = false
// CHECK:        nki.dma_copy %[[A1:.*]], %a[128:130, 0:8]
// CHECK:        nki.dma_copy %[[B1:.*]], %b[128:130, 0:16]
// CHECK-NEXT:   nki.nc_matmul %[[SUM]], %[[A1]], %[[B1]], accumulate = true
// CHECK-NOT:    "hbm"
// CHECK:        nki.activation %[[Y:.*]], %[[SUM]], op = tanh
// CHECK-NEXT:   nki.dma_copy %[[OUT]], %[[Y]]
// CHECK-NEXT:   func.return %[[OUT]]
func.func @layer(%a: tensor<130x8xbf16>, %b: tensor<130x16xbf16>) -> tensor<8x16xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x16xf32>
  %sum = linalg.matmul_transpose_a ins(%a, %b : tensor<130x8xbf16>, tensor<130x16xbf16>) outs(%zero : tensor<8x16xf32>) -> tensor<8x16xf32>
  %y = linalg.tanh ins(%sum : tensor<8x16xf32>) outs(%zero : tensor<8x16xf32>) -> tensor<8x16xf32>
  return %y : tensor<8x16xf32>
}

// A broadcast along the rows is a load of stride 0, and one along the columns a scalar operand.
// CHECK:      func.func @broadcasts
// CHECK:        nki.dma_copy %[[ROW:.*]], %row<f32, 0, [4, 8], [0, 1]>
// CHECK:        nki.dma_copy %[[COLUMN:.*]], %column<f32, 0, [4, 1], [1, 0]>
// CHECK:        nki.tensor_scalar %[[D:.*]], %[[ROW]], op0 = subtract, operand0 = %[[COLUMN]]
// CHECK-NEXT:   nki.dma_copy %out, %[[D]]
func.func @broadcasts(%row: memref<8xf32>, %column: memref<4xf32>, %out: memref<4x8xf32>) {
  linalg.elementwise kind=#linalg.elementwise_kind<sub>
      indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]
      ins(%row, %column : memref<8xf32>, memref<4xf32>) outs(%out : memref<4x8xf32>)
  return
}

// Both transfers move whole rows, and the Tensor engine turns the tile between them.
// CHECK:      func.func @transpose
// CHECK:        nki.dma_copy %[[IN:.*]], %x
// CHECK:        nki.nc_transpose %{{.*}}, %[[IN]], engine = tensor
// CHECK:        nki.dma_copy %y, %
func.func @transpose(%x: memref<40x50xf32>, %y: memref<50x40xf32>) {
  linalg.transpose ins(%x : memref<40x50xf32>) outs(%y : memref<50x40xf32>) permutation = [1, 0]
  return
}

// A vector uses all the partitions.
// CHECK:      func.func @vector
// CHECK:        nki.dma_copy %v<f32, 0, [128, 512], [512, 1]>
// CHECK:        nki.dma_copy %v<f32, 65536, [8, 512], [512, 1]>
// CHECK:        nki.dma_copy %v<f32, 69632, [1, 368], [0, 1]>
func.func @vector(%v: memref<70000xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%v : memref<70000xf32>)
  return
}

// CHECK:      func.func @host(%x: tensor<4xf32>) -> tensor<4xf32> {
// CHECK-NEXT:   arith.negf
func.func @host(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
