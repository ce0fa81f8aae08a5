"""Restrictions on the tensors of collectives."""

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.passes.nki.restrictions.operands import Restrictions
from neuron_mlir.passes.nki.rules.base import Refs
from neuron_mlir.portability import API_REFERENCE, REPORTS, Restriction
from neuron_mlir.wire.enums import CollectiveType

_RINGS = (CollectiveType.permute_implicit, CollectiveType.permute_implicit_reduce)
"""nki-library gives each of their channels a part of one buffer."""


def whole_buffers(op: forms.Collective, refs: Refs, arch: Arch) -> Restrictions:
    for role in ("src", "dst") if op.ctype not in _RINGS else ():
        ref = refs[role]
        if ref.memory is Memory.HBM and ref.tile.free.size < ref.whole.tile.free.size:
            problem = f"{ref.describe(role)} of {op.ctype.name} is part of a larger tensor"
            yield Restriction(
                f"{problem}, on which the vendor's compiler fails",
                REPORTS,
                f"give {role} a tensor of its own, and copy with nisa.dma_copy",
            )


def flat_tiles(op: forms.Collective, refs: Refs, arch: Arch) -> Restrictions:
    for role in ("src", "dst") if op.ctype not in _RINGS else ():
        if (ref := refs[role]).memory is Memory.SBUF and len(ref.shape) > 2:
            problem = f"{ref.describe(role)} has the shape {ref.shape}"
            yield Restriction(
                f"{problem}, but a collective in SBUF takes one free dimension",
                API_REFERENCE,
                f"reshape {role} to two dimensions",
            )
