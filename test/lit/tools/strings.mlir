// RUN: EACH | filecheck %s

// CHECK: strings.mlir:[[# @LINE + 1]]: error: this string has no closing quote [syntax]
func.func @k(%a: memref<8x16xf32, "hbm>) { return } // the closing quote is missing on this line

// -----

// CHECK: strings.mlir:[[# @LINE + 1]]: error: this string has no closing quote [syntax]
"builtin.module() ({}) : () -> () // the very first token, which the parser reads as it is made

// -----

func.func @k() {
  // CHECK: strings.mlir:[[# @LINE + 1]]: error: this string has the unknown escape \q [syntax]
  %t = neuron.alloc name = "a name that is long enough to stall a search \q" : memref<8x8xf32, "sbuf">
  return
}

// -----

// A lone " in a comment opens nothing.
func.func @k() {
  // CHECK: name = "a \22 // b \\"
  %t = neuron.alloc name = "a \" // b \\" : memref<8x8xf32, "sbuf"> // nor does this "
  return
}
