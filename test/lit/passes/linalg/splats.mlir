// RUN: neuron-opt %s | neuron-opt | filecheck %s

// No machine could hold these if they were spelled out.
// CHECK: dense<1.500000e+00> : tensor<1000000x1000000xbf16>
memref.global "private" constant @table : memref<1000000x1000000xbf16> = dense<1.5>

func.func @splats() {
  // CHECK: dense<0xff800000> : tensor<1000000x1000000xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<1000000x1000000xf32>
  // CHECK: dense<-7> : tensor<1000000x1000000xi16>
  %bytes = arith.constant dense<"0xF9FF"> : tensor<1000000x1000000xi16>
  // CHECK: dense<true> : tensor<1000000x1000000xi1>
  %mask = arith.constant dense<true> : tensor<1000000x1000000xi1>
  return
}
