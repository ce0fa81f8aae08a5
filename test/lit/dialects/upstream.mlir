// RUN: neuron-opt %s --print-debuginfo | neuron-opt --print-debuginfo | filecheck %s

// What MLIR prints and xDSL alone would refuse or misread.

// CHECK: "memref.global"() <{{{.*}}dense<[1.000000e+00, 0xff800000]>
memref.global "private" constant @mask : memref<2xf32> = dense<[1.0, 0xFF800000]> {alignment = 64 : i64}

func.func @f(%m: memref<2x2xf32>, %h: bf16 loc(#late)) {
  // CHECK: dense<[true, false, true]> : tensor<3xi1> loc("a.py":3:1)
  %bits = arith.constant dense<"0x05"> : tensor<3xi1> loc("a.py":3:1 to :9)
  // CHECK: arith.extf %h : bf16 to f32 loc(callsite("a.py":7:2 at "b.py":9:0))
  %wide = arith.extf %h fastmath<contract> : bf16 to f32 loc(#call)
  // CHECK: "memref.copy"(%m, %m) {{.*}} loc(fused["a.py":7:2, "x"])
  memref.copy %m, %m : memref<2x2xf32> to memref<2x2xf32> loc(fused<"why">[#late, "x"])
  // xDSL's own op, where that holds all of it.
  // CHECK: linalg.matmul ins
  linalg.matmul ins(%m, %m : memref<2x2xf32>, memref<2x2xf32>) outs(%m : memref<2x2xf32>)
  // CHECK: "linalg.matmul"(%m, %m, %m) <{indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%m, %m : memref<2x2xf32>, memref<2x2xf32>) outs(%m : memref<2x2xf32>)
  // CHECK:      "linalg.map"
  // CHECK-NEXT: ^bb0(%[[X:.*]]: f32
  // CHECK-NEXT:   math.exp %[[X]]
  linalg.map { math.exp } ins(%m : memref<2x2xf32>) outs(%m : memref<2x2xf32>)
  return
}

#late = loc("a.py":7:2)
#call = loc(callsite(#late at "b.py":9))
