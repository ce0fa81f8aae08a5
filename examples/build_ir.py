"""A kernel built from the dialects' classes, with no tracing. Run it with `python`."""

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

import neuron_mlir
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import (
    Activation,
    ActivationAttr,
    AllocOp,
    Buffer,
    DType,
    Memory,
    Ref,
    buffer_type,
    immediate,
)

PARTITIONS = 128


def scaled_tanh(rows, columns, scale):
    """A module whose kernel gives tanh(scale * x), a block of rows at a time."""
    matrix = Buffer(Memory.HBM, DType.float32, (rows, columns))
    body = Block(arg_types=[buffer_type(matrix)])
    insert = Builder(InsertPoint.at_end(body)).insert

    x, out = body.args[0], insert(AllocOp.of(matrix)).result
    tanh = ActivationAttr.of(Activation.tanh)
    for start in range(0, rows, PARTITIONS):
        count = min(PARTITIONS, rows - start)
        block = slice(start, start + count)
        buffer = Buffer(Memory.SBUF, DType.float32, (count, columns))
        tile = Ref.of(insert(AllocOp.of(buffer)).result)
        insert(nki.DmaCopyOp.of(dst=tile, src=Ref.of(x, block)))
        insert(nki.ActivationOp.of(dst=tile, data=tile, op=tanh, scale=immediate(scale)))
        insert(nki.DmaCopyOp.of(dst=Ref.of(out, block), src=tile))
    insert(ReturnOp(out))

    kernel = FuncOp("scaled_tanh", ([x.type], [out.type]), Region(body))
    return ModuleOp([kernel], {"neuron.arch": StringAttr("trn2")})


def main():
    module = scaled_tanh(200, 64, scale=0.5)
    print(module)
    x = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    np.testing.assert_allclose(neuron_mlir.compile(module).run(x), np.tanh(0.5 * x), rtol=1e-6)
    print("// tanh(0.5 * x) matches NumPy")


if __name__ == "__main__":
    main()
