"""Where the converted ops go, and which source line they are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import (
    AllocOp,
    Buffer,
    Instruction,
    LoopOp,
    NextOp,
    Ref,
    RegisterOp,
)
from neuron_mlir.dialects.neuron.instruction import Part, Registers

_Op = TypeVar("_Op", bound=Operation)


class Builder:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.location: LocationAttr = UnknownLoc()

    def add(self, op: _Op) -> _Op:
        op.location = self.location
        self.block.add_op(op)
        return op

    def emit(self, kind: type[Instruction], *registers: SSAValue, **parts: Part | None) -> None:
        self.add(kind.of(registers=Registers(registers), **parts)).verify_()

    def buffer(self, buffer: Buffer) -> Ref:
        return Ref.of(self.add(AllocOp.of(buffer)).result)

    def register(self) -> SSAValue:
        return self.add(RegisterOp.of()).result

    def load(self, cell: Ref) -> SSAValue:
        self.emit(nki.RegisterLoadOp, register := self.register(), src=cell)
        return register

    @contextmanager
    def loop(self, registers: list[SSAValue], step: int | None = None) -> Iterator[None]:
        outer, loop = self.block, self.add(LoopOp.of(self.location, registers, step))
        self.block = loop.body.block
        yield
        self.block.add_op(NextOp.create(location=loop.location))
        self.block = outer


def unsupported(what: str) -> Error:
    return Error(f"a kernel cannot have {what}", "unsupported")
