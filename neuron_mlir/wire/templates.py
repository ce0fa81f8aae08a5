"""Descriptor templates, and the slots of a format that hold them.

An operand's op and role fix its template; its rank never does. At encode time only two things
vary: the static or the indirect arm, and an immediate or a register address.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from neuron_mlir.arch import ARCHS, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.wire.addresses import AddressMode, mode_of, with_mode
from neuron_mlir.wire.descriptors import Descriptor, Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.fields import I8, I16, U8, U16, Addr4, Array, Field, Kind

_ADDRESS = Addr4()
_INDIRECT_MARKER = with_mode(AddressMode.INDIRECT, 0)
_VENDOR_PREFIX = "NEURON_ISA_TPB_"

ARM_LAYOUTS: dict[type[Descriptor], tuple[Field, ...]] = {
    Indirect: (Field("index", 0, _ADDRESS), Field("address", 4, _ADDRESS), Field("size", 8, U16)),
    MxTensor: (
        Field("address", 0, _ADDRESS),
        Field("scale", 4, _ADDRESS),
        Field("size", 8, U16),
        Field("step", 10, I8),
        Field("scale_partition", 11, U8),
    ),
    MxIndirect: (
        Field("index", 0, _ADDRESS),
        Field("address", 4, _ADDRESS),
        Field("scale", 8, _ADDRESS),
        Field("size", 12, U16),
        Field("scale_partition", 15, U8),
    ),
}
"""The descriptors whose layout does not depend on a rank. Their other bytes are zero."""


class Family(Enum):
    TENSOR = Tensor, None
    MEM_PATTERN = Tensor, Indirect
    MXMEM_PATTERN = MxTensor, MxIndirect

    def __init__(self, static: type[Descriptor], indirect: type[Descriptor] | None) -> None:
        self.static, self.indirect = static, indirect


@dataclass(frozen=True)
class Template:
    family: Family
    rank: int

    @property
    def name(self) -> str:
        return f"{self.family.name}{self.rank}D"

    @property
    def width(self) -> int:
        """In bytes: an address, and a step and a count for each dimension."""
        return 16 if self.family is Family.MXMEM_PATTERN else 4 + 4 * self.rank

    def arm(self, descriptor: Descriptor) -> str:
        """The name of the struct as which `descriptor` travels, once it has passed the guards."""
        if type(descriptor) not in (self.family.static, self.family.indirect):
            is_indirect = self.family is Family.TENSOR and isinstance(descriptor, Indirect)
            problem = "is static, but has an indirect field" if is_indirect else "has another form"
            raise Error(f"a {self.name} operand {problem}: {descriptor}", "field-overflow")
        if isinstance(descriptor, Tensor):
            if (rank := len(descriptor.counts)) > self.rank:
                message = f"{self.name} holds {self.rank} free dimensions, not {rank}"
                raise Error(message, "field-overflow")
            return f"TENSOR{self.rank}D"
        if isinstance(descriptor, MxTensor):
            return "MXTENSOR1D"
        return f"{'MX' * isinstance(descriptor, MxIndirect)}INDIRECT{self.width}B"


TEMPLATES = {
    template.name: template
    for family, ranks in (
        (Family.TENSOR, (1, 2, 3, 4)),
        (Family.MEM_PATTERN, (2, 3, 4)),
        (Family.MXMEM_PATTERN, (1,)),
    )
    for template in (Template(family, rank) for rank in ranks)
}


def template_named(name: str) -> Template:
    """Look a template up, with or without the vendor's NEURON_ISA_TPB_ prefix."""
    if (template := TEMPLATES.get(name.removeprefix(_VENDOR_PREFIX))) is None:
        raise Error(f"{name} is not a template; those are {one_of(TEMPLATES)}", "field-overflow")
    return template


class Slot(Kind):
    """The place of one operand in a format."""

    def __init__(
        self,
        template: str,
        dtype: str,
        *,
        partitions: str = "num_active_channels",
        writes: bool = False,
        memories: tuple[Memory, ...] = (Memory.SBUF, Memory.PSUM),
    ) -> None:
        """`template` is the newest chip's. `dtype` and `partitions` name the fields with those."""
        self._template = template_named(template)
        self.rank, self.bits = self._template.rank, 8 * self._template.width
        self.is_mx = self._template.family is Family.MXMEM_PATTERN
        self.dtype, self.partitions = dtype, partitions
        self.writes, self.memories = writes, memories
        self._steps, self._counts = Array(I16, self.rank), Array(U16, self.rank)

    def template(self, generation: int) -> Template:
        """A MEM_PATTERN is a plain TENSOR on chips without indirect operands."""
        is_union = self._template.family is Family.MEM_PATTERN
        if is_union and not ARCHS[generation].has(Feature.INDIRECT_OPERANDS):
            return Template(Family.TENSOR, self.rank)
        return self._template

    def pack(self, value: Descriptor) -> int:
        if isinstance(value, MxTensor | MxIndirect) != self.is_mx:
            raise ValueError(f"{value} is not a {self._template.name}")
        if isinstance(value, Tensor):
            counts, steps = self._counts.pack(value.counts), self._steps.pack(value.steps)
            pattern = counts << self._steps.bits | steps
            return pattern << _ADDRESS.bits | _ADDRESS.pack(value.address)
        layout = ARM_LAYOUTS[type(value)]
        if (needed := layout[-1].shift + layout[-1].kind.bits) > self.bits:
            raise ValueError(f"it has {self.bits // 8} bytes, and {value} takes {needed // 8}")
        raw = sum(field.kind.pack(getattr(value, field.name)) << field.shift for field in layout)
        return raw if isinstance(value, MxTensor) else raw | _INDIRECT_MARKER

    def unpack(self, raw: int) -> Descriptor:
        pattern, address = divmod(raw, 1 << _ADDRESS.bits)
        mode = mode_of(address)
        is_indirect = mode and mode & ~AddressMode.REGISTER == AddressMode.INDIRECT
        if self.is_mx or (is_indirect and self.rank > 1):
            arm: Any = (MxIndirect if is_indirect else MxTensor) if self.is_mx else Indirect
            bare = raw & ~_INDIRECT_MARKER if is_indirect else raw
            values = {f.name: f.kind.unpack(bare >> f.shift & f.mask) for f in ARM_LAYOUTS[arm]}
            descriptor: Descriptor = arm(**values)
            return descriptor
        counts, steps = divmod(pattern, 1 << self._steps.bits)
        return Tensor(address, self._steps.unpack(steps), self._counts.unpack(counts))

    def show(self, value: Descriptor) -> str:
        return str(value)
