"""Writing functions of linalg in upstream's syntax, with NumPy computing beside them."""

import warnings
from typing import NamedTuple

import ml_dtypes
import numpy as np
from support import BF16, F16, F32

from neuron_mlir.arch import get_target
from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.dialects.neuron.kernels import set_arch, verify
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.launch import launch
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.linalg.convert_linalg_to_nki import ConvertLinalgToNkiPass

ELEMENTS = {F32: "f32", F16: "f16", BF16: "bf16", np.bool_: "i1"}
FP8 = {
    getattr(ml_dtypes, f"float8_{name}"): f"f8{name.upper()}"
    for name in ("e5m2", "e4m3", "e4m3fn", "e3m4")
}
ELEMENTS |= FP8 | {np.int8: "i8", np.int16: "i16", np.int32: "i32"}


def converted(text, arch="trn2", **options):
    module = read_module(make_context(), text.encode(), "f.mlir")
    set_arch(module, get_target(arch))
    verify(module)
    ConvertLinalgToNkiPass(**options).apply(make_context(), module)
    verify(module)
    return module


def run_linalg(text, *arrays, arch="trn2"):
    """The results and then the updated arguments, from the bundles under a random schedule.

    Generated code may draw no warning, whatever the data.
    """
    with using_options(RunOptions(schedule=1, check=True)), warnings.catch_warnings():
        warnings.simplefilter("error", KernelWarning)
        return list(launch(converted(text, arch), arrays, {}).outputs().values())


def type_of(shape, element="f32", kind="tensor"):
    return f"{kind}<{''.join(f'{n}x' for n in shape)}{element}>"


class Value(NamedTuple):
    name: str
    array: np.ndarray

    @property
    def element(self):
        return ELEMENTS[self.array.dtype.type]

    @property
    def type(self):
        return type_of(self.array.shape, self.element)


def typed(values):
    return f"{', '.join(v.name for v in values)} : {', '.join(v.type for v in values)}"


class Function:
    """Each method appends an op, and takes the array that NumPy says it gives."""

    def __init__(self):
        self.arguments, self.lines = [], []

    def argument(self, array):
        self.arguments.append(Value(f"%arg{len(self.arguments)}", np.asarray(array)))
        return self.arguments[-1]

    def op(self, text, array):
        value = Value(f"%{len(self.lines)}", np.asarray(array))
        self.lines.append(f"{value.name} = {text.replace('RESULT', value.type)}")
        return value

    def empty(self, like):
        return self.op("tensor.empty() : RESULT", np.zeros_like(like))

    def constant(self, value, like):
        return self.op(f"arith.constant dense<{value}> : RESULT", np.full_like(like, value))

    def named(self, name, inputs, array, init=None, rest="-> RESULT"):
        init = init or self.empty(array)
        return self.op(f"linalg.{name} ins({typed(inputs)}) outs({typed([init])}) {rest}", array)

    def generic(self, spec, inputs, body, array, init=None):
        """`spec` is as for einsum. The body sees %a, %b, ... and %out, and defines %r."""
        init, walks = init or self.empty(array), spec.replace("->", ",").split(",")
        loops = sorted(set("".join(walks)))
        maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(walk)})>" for walk in walks]
        kinds = ['"parallel"' if loop in walks[-1] else '"reduction"' for loop in loops]
        names = [*"abc"[: len(inputs)], "out"]
        block = [f"%{n}: {v.element}" for n, v in zip(names, [*inputs, init], strict=True)]
        head = f"generic {{indexing_maps = [{', '.join(maps)}], "
        head += f"iterator_types = [{', '.join(kinds)}]}}"
        rest = f"{{\n^bb0({', '.join(block)}):\n{body}\nlinalg.yield %r : {init.element}\n}}"
        return self.named(head, inputs, array, init, f"{rest} -> RESULT")

    def text(self, results):
        arguments = ", ".join(f"{v.name}: {v.type}" for v in self.arguments)
        head = f"func.func @f({arguments}) -> ({', '.join(v.type for v in results)}) {{"
        return "\n".join([head, *self.lines, f"return {typed(results)}", "}"])

    def run(self, *results, arch="trn2"):
        return run_linalg(self.text(results), *(v.array for v in self.arguments), arch=arch)
