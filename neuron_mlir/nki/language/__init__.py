"""`nki.language`: tensors, dtypes, and operations that return a new tile."""

from neuron_mlir.families import names_exported_within
from neuron_mlir.nki.language.arithmetic import *
from neuron_mlir.nki.language.choices import *
from neuron_mlir.nki.language.elementary import *
from neuron_mlir.nki.language.host import *
from neuron_mlir.nki.language.matrices import *
from neuron_mlir.nki.language.program import *
from neuron_mlir.nki.language.reductions import *
from neuron_mlir.nki.language.tiles import *
from neuron_mlir.nki.loops import dynamic_range, fori_loop, while_loop
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.arguments import NKIObject
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm, is_on_chip, is_psum, is_sbuf
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = [
    "DType",
    "MemoryRegion",
    "NKIObject",
    "NkiTensor",
    "bfloat16",
    "bool_",
    "dynamic_range",
    "float4_e2m1fn_x4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e4m3fn_x4",
    "float8_e5m2",
    "float8_e5m2_x4",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "fori_loop",
    "hbm",
    "int8",
    "int16",
    "int32",
    "is_hbm",
    "is_on_chip",
    "is_psum",
    "is_sbuf",
    "ndarray",
    "private_hbm",
    "psum",
    "sbuf",
    "shared_hbm",
    "tfloat32",
    "uint8",
    "uint16",
    "uint32",
    "while_loop",
]
__all__ += names_exported_within(__name__)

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
