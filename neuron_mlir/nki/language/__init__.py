"""`nki.language`: tensors, dtypes, and operations that return a new tile."""

from neuron_mlir.nki.arguments import NKIObject
from neuron_mlir.nki.language.arithmetic import (
    abs,
    abs_max,
    abs_min,
    add,
    arctan,
    average,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    bypass,
    copy,
    divide,
    equal,
    erf,
    erf_dx,
    exp,
    gelu,
    gelu_apprx_sigmoid,
    gelu_apprx_sigmoid_dx,
    gelu_apprx_tanh,
    gelu_dx,
    greater,
    greater_equal,
    invert,
    left_shift,
    less,
    less_equal,
    log,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mish,
    multiply,
    negative,
    not_equal,
    power,
    prelu,
    reciprocal,
    relu,
    right_shift,
    rsqrt,
    sigmoid,
    sign,
    silu,
    silu_dx,
    softplus,
    sqrt,
    square,
    subtract,
    tanh,
)
from neuron_mlir.nki.language.choices import dropout, gather_flattened, rand, random_seed, where
from neuron_mlir.nki.language.elementary import ceil, cos, floor, fmod, mod, sin, tan, trunc
from neuron_mlir.nki.language.host import device_print, shared_constant, shared_identity_matrix
from neuron_mlir.nki.language.matrices import load_transpose2d, matmul, transpose
from neuron_mlir.nki.language.program import (
    affine_range,
    ds,
    no_reorder,
    num_programs,
    program_id,
    program_ndim,
    sequential_range,
    static_range,
    tile_size,
)
from neuron_mlir.nki.language.reductions import (
    all,
    max,
    mean,
    min,
    prod,
    rms_norm,
    softmax,
    sum,
    var,
)
from neuron_mlir.nki.language.tiles import (
    broadcast_to,
    empty_like,
    expand_dims,
    full,
    load,
    ones,
    store,
    zeros,
    zeros_like,
)
from neuron_mlir.nki.loops import dynamic_range, fori_loop, while_loop
from neuron_mlir.nki.memory import MemoryRegion, is_hbm, is_on_chip, is_psum, is_sbuf
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.numerics.dtypes import DType

__all__ = [
    "DType",
    "MemoryRegion",
    "NKIObject",
    "NkiTensor",
    "abs",
    "abs_max",
    "abs_min",
    "add",
    "affine_range",
    "all",
    "arctan",
    "average",
    "bfloat16",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bool_",
    "broadcast_to",
    "bypass",
    "ceil",
    "copy",
    "cos",
    "device_print",
    "divide",
    "dropout",
    "ds",
    "dynamic_range",
    "empty_like",
    "equal",
    "erf",
    "erf_dx",
    "exp",
    "expand_dims",
    "float4_e2m1fn_x4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e4m3fn_x4",
    "float8_e5m2",
    "float8_e5m2_x4",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "floor",
    "fmod",
    "fori_loop",
    "full",
    "gather_flattened",
    "gelu",
    "gelu_apprx_sigmoid",
    "gelu_apprx_sigmoid_dx",
    "gelu_apprx_tanh",
    "gelu_dx",
    "greater",
    "greater_equal",
    "hbm",
    "int8",
    "int16",
    "int32",
    "invert",
    "is_hbm",
    "is_on_chip",
    "is_psum",
    "is_sbuf",
    "left_shift",
    "less",
    "less_equal",
    "load",
    "load_transpose2d",
    "log",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mish",
    "mod",
    "multiply",
    "ndarray",
    "negative",
    "no_reorder",
    "not_equal",
    "num_programs",
    "ones",
    "power",
    "prelu",
    "private_hbm",
    "prod",
    "program_id",
    "program_ndim",
    "psum",
    "rand",
    "random_seed",
    "reciprocal",
    "relu",
    "right_shift",
    "rms_norm",
    "rsqrt",
    "sbuf",
    "sequential_range",
    "shared_constant",
    "shared_hbm",
    "shared_identity_matrix",
    "sigmoid",
    "sign",
    "silu",
    "silu_dx",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "static_range",
    "store",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "tfloat32",
    "tile_size",
    "transpose",
    "trunc",
    "uint8",
    "uint16",
    "uint32",
    "var",
    "where",
    "while_loop",
    "zeros",
    "zeros_like",
]

ndarray = NkiTensor

sbuf = MemoryRegion.sbuf
psum = MemoryRegion.psum
hbm = MemoryRegion.hbm
private_hbm = MemoryRegion.private_hbm
shared_hbm = MemoryRegion.shared_hbm

bool_ = DType.bool_
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
tfloat32 = DType.tfloat32
float8_e4m3 = DType.float8_e4m3
float8_e4m3fn = DType.float8_e4m3fn
float8_e5m2 = DType.float8_e5m2
float8_e8m0fnu = DType.float8_e8m0fnu
float4_e2m1fn_x4 = DType.float4_e2m1fn_x4
float8_e4m3fn_x4 = DType.float8_e4m3fn_x4
float8_e5m2_x4 = DType.float8_e5m2_x4

# Production kernels use these two, but `import *` must not hide the builtins.
bool = bool_
range = static_range

__getattr__ = fallback("nki.language", known=__all__)
