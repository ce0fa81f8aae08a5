"""What the vendor's compiler refuses although the chip could do it. Each is a warning."""

from dataclasses import dataclass

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.instructions.base import Restrictions
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import ACCESS_PATTERNS, API_REFERENCE, Restriction

TFLOAT32 = {DType.tfloat32: DType.float32}
WORDS = dict.fromkeys((DType.int32, DType.uint32), DType.uint8)
UNLISTED_FP8 = dict.fromkeys((DType.float8_e4m3fn, DType.float8_e3m4), DType.bfloat16)


def partition_steps(op: Instruction, refs: Refs, arch: Arch) -> Restrictions:
    """A step of 0 is how `nl.broadcast_to` crosses partitions."""
    for role, ref in refs.items():
        if ref.tile.step not in (0, 1) and ref.tile.partitions > 1:
            problem = f"{ref.describe(role)} steps across partitions by {ref.tile.step}"
            yield Restriction(
                f"{problem}, but the vendor takes consecutive ones",
                ACCESS_PATTERNS,
                "move one partition at a time, or use nisa.nc_stream_shuffle",
            )


@dataclass(frozen=True)
class Dtypes:
    roles: tuple[str, ...]
    without: dict[DType, DType]
    """The dtypes that the vendor leaves out for these roles, each with one that it takes."""

    def __call__(self, op: Instruction, refs: Refs, arch: Arch) -> Restrictions:
        for role in self.roles:
            if (ref := refs.get(role)) and (substitute := self.without.get(ref.dtype)):
                problem = f"{ref.describe(role)} of {op.name} is {ref.dtype}"
                yield Restriction(
                    f"{problem}, which the vendor does not take there",
                    API_REFERENCE,
                    f"make {role} {substitute}",
                )


@dataclass(frozen=True)
class Rank:
    role: str
    most: int

    def __call__(self, op: Instruction, refs: Refs, arch: Arch) -> Restrictions:
        if len((ref := refs[self.role]).shape) > self.most:
            problem = f"{ref.describe(self.role)} of {op.name} has the shape {ref.shape}"
            yield Restriction(
                f"{problem}, but the vendor takes at most {self.most} dimensions",
                API_REFERENCE,
                f"reshape {self.role}, or use a contiguous tile in its place",
            )


def is_pinned(ref: Ref, arch: Arch) -> bool:
    """Whether the vendor's allocator has no choice of partitions for it."""
    starts = arch.core.start_partitions(buffer_of(ref.buffer).partitions)
    return manual_address(ref.buffer) is not None or len(starts) == 1
