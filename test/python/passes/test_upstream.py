"""Kernels that are written with upstream MLIR, against NumPy."""

# ruff: noqa: E501 (MLIR's types are long)
import random

import numpy as np
import pytest
from support import ROOT, assert_same, normal, refused

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module

I32 = 'memref<4xi32, "hbm">'


def compiled(text, arch="trn2"):
    source = f'builtin.module attributes {{neuron.arch = "{arch}"}} {{\n{text}\n}}'
    return neuron_mlir.compile(read_module(make_context(), source.encode(), "k.mlir"))


def on_words(body, words, arch="trn2"):
    """`body` has %a and %b, the first two words, and sets %r, which is returned."""
    program = compiled(
        f"""func.func @k(%words: {I32}) {{
          %0 = arith.constant 0 : index
          %1 = arith.constant 1 : index
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %a = memref.load %words[%0] : {I32}
          %b = memref.load %words[%1] : {I32}
          {body}
          memref.store %r, %words[%0] : {I32}
          return
        }}""",
        arch,
    )
    for pair in words:
        program.run(array := np.array([*pair, 0, 0], np.int32), check=True)
        yield int(array[0])


def test_the_example():
    file = ROOT / "examples" / "tiled_matmul.mlir"
    program = neuron_mlir.compile(read_module(make_context(), file.read_bytes(), file.name))
    a_t, b = normal((384, 256)), normal((384, 1024))
    np.testing.assert_allclose(program.run(a_t, b, check=True), a_t.T @ b, atol=1e-3)


def unsigned(function):
    return lambda a, b: function(a.view(np.uint32), b.view(np.uint32))


ANY = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": unsigned(np.minimum),
    "maxui": unsigned(np.maximum),
    "cmpi eq,": np.equal,
    "cmpi slt,": np.less,
    "cmpi sge,": np.greater_equal,
    "cmpi ult,": unsigned(np.less),
}
BY_EIGHT = {
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": unsigned(np.right_shift),
    "divsi": lambda a, b: np.trunc(a / b),
    "divui": unsigned(np.floor_divide),
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: np.ceil(a / b),
    "ceildivui": unsigned(lambda a, b: np.ceil(a / b)),
    "remsi": np.fmod,
    "remui": unsigned(np.remainder),
}


@pytest.mark.parametrize("arch", ["trn1", "trn2"])
@pytest.mark.parametrize("name", [*ANY, *BY_EIGHT])
def test_integers_folded_and_at_run_time(name, arch):
    rng, edges = random.Random(0), [-(2**31), -9, -1, 0, 7, 2**24 + 1, 2**31 - 1]
    pairs = [(a, 8 if name in BY_EIGHT else rng.choice(edges)) for a in edges]
    want = (ANY | BY_EIGHT)[name](*np.array(pairs, np.int32).T.copy()).astype(np.int64)

    def body(a, b):
        line = f"%t = arith.{name} {a}, {b} : i32\n"
        return line + (
            "%r = arith.extui %t : i1 to i32"
            if "cmpi" in name
            else "%r = arith.addi %t, %zero : i32"
        )

    eight = "%eight = arith.constant 8 : i32\n"
    found = on_words(eight + body("%a", "%eight" if name in BY_EIGHT else "%b"), pairs, arch)
    assert list(found) == want.astype(np.int32).tolist()
    for (a, b), expected in list(zip(pairs, want.astype(np.int32), strict=True))[::3]:
        constants = f"%x = arith.constant {a} : i32\n%y = arith.constant {b} : i32\n"
        assert list(on_words(constants + body("%x", "%y"), [(0, 0)], arch)) == [expected]


WIDE = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "shli": lambda a, b: a << b,
    "shrsi": lambda a, b: a >> b,
    "shrui": lambda a, b: a % 2**64 >> b,
    "maxui": lambda a, b: max(a, b, key=lambda n: n % 2**64),
}


@pytest.mark.parametrize(
    ("name", "b", "is_constant"),
    [(name, b, c) for name in WIDE for b in (3, 40) for c in (True, False) if c or name != "shli"],
)
def test_integers_of_64_bits_are_right_or_stop_the_run(name, b, is_constant):
    second = f"arith.constant {b} : i64" if is_constant else "arith.extsi %b : i32 to i64"
    body = f"""%x = arith.extsi %a : i32 to i64
      %y = {second}
      %z = arith.{name} %x, %y : i64
      %two = arith.constant 2 : i64
      %half = arith.floordivsi %z, %two : i64
      %r = arith.trunci %half : i64 to i32"""
    for a in (-(2**31), -5, 2**26 + 1, (2**31 - 1) // 3, 2**31 - 4, 2**31 - 3):
        if -(2**31) <= (want := WIDE[name](a, b)) < 2**31 and (a >= 0 or name != "shrui"):
            assert list(on_words(body, [(a, b)])) == [want // 2]
        else:
            with pytest.raises(neuron_mlir.Error, match="32 bits"):
                list(on_words(body, [(a, b)]))


def test_an_unsigned_word_may_not_fit():
    body = "%x = arith.extui %a : i32 to i64\n%r = arith.trunci %x : i64 to i32"
    assert list(on_words(body, [(9, 0)])) == [9]
    with refused("out-of-bounds", "32 bits"):
        list(on_words(body, [(-1, 0)]))


def test_words_wrap_however_often_they_are_scaled():
    body = """%k = arith.constant 1000000007 : i32
      %x = arith.muli %a, %k : i32
      %r = arith.muli %x, %k : i32"""
    assert list(on_words(body, [(3, 0)])) == [np.int64(3 * 1000000007**2).astype(np.int32)]


def test_true_has_the_sign_of_minus_one():
    body = """%yes = arith.constant true
      %no = arith.constant false
      %less = arith.cmpi slt, %yes, %no : i1
      %r = arith.extui %less : i1 to i32"""
    assert list(on_words(body, [(0, 0)])) == [1]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("%f = arith.constant 2.0 : f32\n%r = arith.fptosi %f : f32 to i32", "from arith.fptosi"),
        (f"%w = arith.cmpi eq, %a, %b : i32\n%m = arith.select %w, %words, %words : {I32}\n%r = memref.load %m[%0] : {I32}", "between buffers"),
        (f"%r = arith.addi %a, %b : i32\n%m = memref.reinterpret_cast %words to offset: [0], sizes: [4], strides: [1] : {I32} to {I32}\nmemref.store %a, %m[%1] : {I32}", "this memref.reinterpret_cast"),
    ],
)  # fmt: skip
def test_what_cannot_be_folded_is_refused_at_its_line(body, text):
    with refused("unsupported", rf"k.mlir:\d+.*{text}"):
        list(on_words(body, [(0, 0)]))


def test_a_dynamic_loop_carries_integers():
    fibonacci = """%r, %next = scf.for %i = %zero to %a step %one iter_args(%x = %zero, %y = %one) -> (i32, i32) : i32 {
      %sum = arith.addi %x, %y : i32
      scf.yield %y, %sum : i32, i32
    }"""
    assert list(on_words(fibonacci, [(0, 0), (1, 0), (10, 0), (-3, 0)])) == [0, 1, 55, 0]


def test_a_while_loop_with_a_branch():
    """Euclid's algorithm, by subtraction."""
    body = """%r, %same = scf.while (%x = %a, %y = %b) : (i32, i32) -> (i32, i32) {
      %differ = arith.cmpi ne, %x, %y : i32
      scf.condition(%differ) %x, %y : i32, i32
    } do {
    ^bb0(%p: i32, %q: i32):
      %larger = arith.cmpi sgt, %p, %q : i32
      %u, %v = scf.if %larger -> (i32, i32) {
        %less = arith.subi %p, %q : i32
        scf.yield %less, %q : i32, i32
      } else {
        %less = arith.subi %q, %p : i32
        scf.yield %p, %less : i32, i32
      }
      scf.yield %u, %v : i32, i32
    }"""
    assert list(on_words(body, [(12, 18), (7, 7), (35, 14)])) == [6, 7, 7]


ROWS = """func.func @k(%x: memref<8x4xf32, "hbm">, %n: memref<2xi32, "hbm">) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %first = memref.load %n[%0] : memref<2xi32, "hbm">
  %last = memref.load %n[%1] : memref<2xi32, "hbm">
  %start = arith.index_cast %first : i32 to index
  %stop = arith.index_cast %last : i32 to index
  scf.for %i = %start to %stop step %1 {
    %next = arith.addi %i, %1 : index
    %row = memref.subview %x[%next, 0] [1, 4] [1, 1] : memref<8x4xf32, "hbm"> to memref<1x4xf32, strided<[4, 1], offset: ?>, "hbm">
    %t = memref.alloc() : memref<1x4xf32, "sbuf">
    memref.copy %row, %t : memref<1x4xf32, strided<[4, 1], offset: ?>, "hbm"> to memref<1x4xf32, "sbuf">
    nki.tensor_tensor %t, %t, %t, op = add
    nki.dma_copy %row, %t
  }
  return
}"""


@pytest.mark.parametrize(("start", "stop"), [(-1, 2), (3, 7), (4, 4)])
def test_a_subview_at_a_place_of_run_time(start, stop):
    x = normal((8, 4))
    want = x.copy()
    want[start + 1 : stop + 1] *= 2
    compiled(ROWS).run(x, np.array([start, stop], np.int32), check=True)
    assert_same(x, want)


def test_it_is_held_to_its_dimension():
    with refused("out-of-bounds", "k.mlir:11"):
        compiled(ROWS).run(normal((8, 4)), np.array([0, 8], np.int32))
