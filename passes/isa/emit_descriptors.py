"""emit-descriptors: pack descriptors and bundles."""

from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.isa.programs import program_of


@dataclass(frozen=True)
class EmitDescriptorsPass(KernelPass):
    """Give every bundle op its 64 `bytes`, in hexadecimal."""

    name = "emit-descriptors"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for stream in program_of(self, kernel).streams:
            for op in stream.body.block.ops:
                if isinstance(op, isa.BundleOp):
                    try:
                        op.encoding = StringAttr(op.encode().hex())
                    except Error as error:
                        raise error.at(stack_of(op)) from None
