"""How long the commands take on tiny inputs, by the clock on the wall."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from measuring import best_of, compared

SMALL_FILE = """
func.func @double(%a: memref<8x16xf32, "hbm">) {
  %x = neuron.alloc : memref<8x16xf32, "sbuf">
  nki.dma_copy %x, %a
  nki.tensor_scalar %x, %x, op0 = multiply, operand0 = 2.0
  nki.dma_copy %a, %x
  return
}
"""
TINY_SCRIPT = f"""
import sys; sys.path.append({str(Path(__file__).parent)!r})
import ml_dtypes, nki, numpy as np, workloads
nki.simulate(workloads.square)(np.ones((8, 16), ml_dtypes.bfloat16))
"""
IMPORTS = "import numpy, ml_dtypes, xdsl.dialects.builtin, xdsl.dialects.func, xdsl.passes"


def command(name, *arguments):
    line = [Path(sys.executable).with_name(name), *arguments]
    with_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package has it
    return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL, env=with_bytecode)


def start():
    with tempfile.TemporaryDirectory() as folder:
        files = {"small.mlir": SMALL_FILE, "empty.mlir": "module {}", "tiny.py": TINY_SCRIPT}
        for name, text in files.items():
            Path(folder, name).write_text(text)
        small, empty, tiny = (Path(folder, name) for name in files)
        opt, stock, run, imports = best_of(
            command("neuron-opt", small),
            command("xdsl-opt", empty),
            command("neuron-run", tiny),
            command("python", "-c", IMPORTS),
            clock=time.perf_counter,
        )
    yield compared("`neuron-opt` on a small file", opt, "`xdsl-opt` on an empty one", stock, 1.5)
    yield compared("`neuron-run` on a tiny kernel", run, "importing the libraries", imports, 1.5)
