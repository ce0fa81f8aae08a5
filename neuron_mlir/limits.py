"""How much input is taken before it is refused. An environment variable adjusts each limit."""

import os
from enum import Enum

from neuron_mlir.diagnostics import Error

_GIB = 1 << 30


class Limit(Enum):
    instructions = 2_000_000, "instructions traced for one core"
    passes = 100_000, "iterations of one dynamic loop"
    timed_bundles = 20_000_000, "bundles timed on one engine"
    ranks = 1024, "ranks of one job"
    trials = 10_000, "combinations of one sweep"
    unpacked_bytes = 2 * _GIB, "bytes that a file unpacks to"
    tensor_bytes = 8 * _GIB, "bytes of tensors held at once"

    def __init__(self, default: int, what: str) -> None:
        self.default, self.what = default, what

    @property
    def variable(self) -> str:
        return f"NEURON_MLIR_MAX_{self.name.upper()}"

    @property
    def most(self) -> int:
        text = os.environ.get(self.variable) or str(self.default)
        if not text.replace("_", "").isdecimal():
            raise Error(f"{self.variable} must be a whole number, not {text!r}", "usage")
        return int(text.replace("_", ""))

    def exceeded(self, problem: str, code: str = "limit") -> Error:
        message = f"{problem}, but the limit is {self.most:,} {self.what}"
        return Error(f"{message}; raise it with {self.variable}", code)

    def require(self, amount: int, subject: str) -> None:
        if amount > self.most:
            raise self.exceeded(f"{subject} {amount:,}")


def runaway_loop() -> Error:
    error = Limit.passes.exceeded("this loop shows no sign of ending", "runaway-loop")
    return error.noting("a `while` loop ends only once its body leaves exactly 0 in the register")


def out_of_host_memory(failure: MemoryError) -> Error:
    error = Error("this needs more memory than the host can give", "limit")
    return error.noting(str(failure)) if str(failure) else error


def require_countable(bound: int) -> None:
    if bound >= 1 << 31:
        message = f"a dynamic loop counts in int32, so it cannot have the bound {bound}"
        raise Error(f"{message}; count in larger steps, and scale the index", "loop-overflow")
