"""`neuronxcc.nki.language`: tensors, indices, and operations that broadcast and promote."""

import numpy as np

from neuron_mlir.families import names_exported_within
from neuron_mlir.legacy import dtypes
from neuron_mlir.legacy.grids import nc, spmd_dim
from neuron_mlir.legacy.language import constants
from neuron_mlir.legacy.language.arithmetic import *
from neuron_mlir.legacy.language.constants import *
from neuron_mlir.legacy.language.creation import *
from neuron_mlir.legacy.language.matrices import *
from neuron_mlir.legacy.language.movement import *
from neuron_mlir.legacy.language.program import *
from neuron_mlir.legacy.language.reductions import *
from neuron_mlir.nki.language import hbm, private_hbm, psum, sbuf, shared_hbm, tile_size
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.numerics.dtypes import DType

bool_, float16, float32, tfloat32 = np.bool_, np.float16, np.float32, dtypes.TFLOAT32
int8, int16, int32 = np.int8, np.int16, np.int32
uint8, uint16, uint32 = np.uint8, np.uint16, np.uint32
bfloat16 = dtypes.as_numpy(DType.bfloat16)
float8_e4m3 = dtypes.as_numpy(DType.float8_e4m3)
float8_e5m2 = dtypes.as_numpy(DType.float8_e5m2)

__all__ = ["bool_", "int8", "int16", "int32", "uint8", "uint16", "uint32"]
__all__ += ["bfloat16", "float8_e4m3", "float8_e5m2", "float16", "float32", "tfloat32"]
__all__ += ["constants", "hbm", "nc", "private_hbm", "psum", "sbuf", "shared_hbm", "spmd_dim"]
__all__ += ["tile_size", *names_exported_within(__name__)]

__getattr__ = fallback("neuronxcc.nki.language", known=__all__)
