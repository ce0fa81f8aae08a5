// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %s = neuron.alloc : memref<16x6xf32, "sbuf">
  // CHECK: nki.bn_stats %s, %x{{$}}
  nki.bn_stats %s, %x
  // CHECK: nki.bn_aggr %x[0:16, 0:2], %s{{$}}
  nki.bn_aggr %x[0:16, 0:2], %s
  // CHECK: nki.tensor_partition_reduce %x[0:1, 0:16], %x, op = add, average{{$}}
  nki.tensor_partition_reduce %x[0:1, 0:16], %x, op = add, average
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %s = neuron.alloc : memref<16x6xf32, "sbuf">
  // CHECK: penguin.bn_stats %s, %x{{$}}
  penguin.bn_stats %s, %x
  // CHECK: penguin.bn_aggr %x[0:16, 0:2], %s{{$}}
  penguin.bn_aggr %x[0:16, 0:2], %s
  // CHECK: penguin.partition_reduce %x[0:1, 0:16], %x, op = add, average{{$}}
  penguin.partition_reduce %x[0:1, 0:16], %x, op = add, average
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<16x16xf32, "sbuf">
  %s = neuron.alloc : memref<16x6xf32, "sbuf">
  // CHECK: bir.bn_stats %s, %x{{$}}
  bir.bn_stats %s, %x
  // CHECK: bir.bn_aggr %x[0:16, 0:2], %s{{$}}
  bir.bn_aggr %x[0:16, 0:2], %s
  // CHECK: bir.cross_lane_reduce %x[0:1, 0:16], %x, op = add, average{{$}}
  bir.cross_lane_reduce %x[0:1, 0:16], %x, op = add, average
  return
}
