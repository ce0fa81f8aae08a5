// RUN: ROUNDTRIP

// CHECK-LABEL: @nki
func.func @nki() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %s = neuron.alloc : memref<8x6xui32, "sbuf">
  // CHECK: nki.rng %s, engine = vector{{$}}
  nki.rng %s, engine = vector
  // CHECK: nki.rand2 %x, min = -1.0, max = %c{{$}}
  nki.rand2 %x, min = -1.0, max = %c
  // CHECK: nki.dropout %x, %x, prob = 0.25{{$}}
  nki.dropout %x, %x, prob = 0.25
  // CHECK: nki.rand_get_state %s, engine = gpsimd{{$}}
  nki.rand_get_state %s, engine = gpsimd
  // CHECK: nki.rand_set_state %s, engine = gpsimd{{$}}
  nki.rand_set_state %s, engine = gpsimd
  // CHECK: nki.set_rng_seed %s[0:1, 0:1]{{$}}
  nki.set_rng_seed %s[0:1, 0:1]
  return
}

// CHECK-LABEL: @penguin
func.func @penguin() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %s = neuron.alloc : memref<8x6xui32, "sbuf">
  // CHECK: penguin.rng %s, engine = vector{{$}}
  penguin.rng %s, engine = vector
  // CHECK: penguin.rand2 %x, min = -1.0, max = %c{{$}}
  penguin.rand2 %x, min = -1.0, max = %c
  // CHECK: penguin.dropout %x, %x, prob = 0.25{{$}}
  penguin.dropout %x, %x, prob = 0.25
  // CHECK: penguin.rand_get_state %s, engine = gpsimd{{$}}
  penguin.rand_get_state %s, engine = gpsimd
  // CHECK: penguin.rand_set_state %s, engine = gpsimd{{$}}
  penguin.rand_set_state %s, engine = gpsimd
  // CHECK: penguin.set_rng_seed %s[0:1, 0:1]{{$}}
  penguin.set_rng_seed %s[0:1, 0:1]
  return
}

// CHECK-LABEL: @bir
func.func @bir() {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  %c = neuron.alloc : memref<8x1xf32, "sbuf">
  %s = neuron.alloc : memref<8x6xui32, "sbuf">
  // CHECK: bir.rng %s, engine = vector{{$}}
  bir.rng %s, engine = vector
  // CHECK: bir.rand2 %x, min = -1.0, max = %c{{$}}
  bir.rand2 %x, min = -1.0, max = %c
  // CHECK: bir.dropout %x, %x, prob = 0.25{{$}}
  bir.dropout %x, %x, prob = 0.25
  // CHECK: bir.rand_get_state %s, engine = gpsimd{{$}}
  bir.rand_get_state %s, engine = gpsimd
  // CHECK: bir.rand_set_state %s, engine = gpsimd{{$}}
  bir.rand_set_state %s, engine = gpsimd
  // CHECK: bir.set_rng_seed %s[0:1, 0:1]{{$}}
  bir.set_rng_seed %s[0:1, 0:1]
  return
}
