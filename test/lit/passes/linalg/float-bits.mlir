// RUN: neuron-opt %s -p convert-linalg-to-nki | filecheck %s
// RUN: xdsl-opt %s -p convert-linalg-to-nki | filecheck %s

// Both tools take a hexadecimal float for its bits, and a decimal one for its value.
// CHECK: neuron.constant "003c00fc"
// CHECK: nki.memset {{.*}} -inf
// CHECK: nki.memset {{.*}} 4.2865787e+09
// CHECK: nki.memset {{.*}} -inf
// CHECK: nki.memset {{.*}} 124
func.func @f(%x: tensor<2xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xbf16>, tensor<2xf16>, tensor<2xf8E5M2>) {
  %lowest = arith.constant dense<0xFF800000> : tensor<2xf32>
  %number = arith.constant dense<4286578688.0> : tensor<2xf32>
  %brain = arith.constant dense<0xFF80> : tensor<2xbf16>
  %halves = arith.constant dense<[0x3C00, 0xFC00]> : tensor<2xf16>
  %byte = arith.constant dense<0x7C> : tensor<2xf8E5M2>
  %unused = linalg.add ins(%x, %x : tensor<2xf32>, tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  return %lowest, %number, %brain, %halves, %byte
      : tensor<2xf32>, tensor<2xf32>, tensor<2xbf16>, tensor<2xf16>, tensor<2xf8E5M2>
}
