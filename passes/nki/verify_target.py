"""verify-target: what this chip allows in features, memories, dtypes and sizes.

These are the rules of the wire validators and of the vendor's documentation, said in the
author's terms. The structural verifiers have already matched shapes and roles. What we can run
although the vendor refuses it is a warning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.diagnostics import Error, Errors, one_of, warn
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Exchange
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.movement import Copy, Fill, Shuffle, Transpose
from neuron_mlir.dialects.instructions.registers import Sequenced
from neuron_mlir.dialects.neuron import AllocOp, AluOpAttr, Ref, buffer_of
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.forms import Form
from neuron_mlir.dialects.neuron.kernels import arch_of, kernels_of, require_interface
from neuron_mlir.dialects.neuron.locations import line_of, stack_of
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType, Kind
from neuron_mlir.numerics.views import fold
from neuron_mlir.passes.base import located
from neuron_mlir.passes.nki.alias_rules import ALIAS_RESTRICTIONS, check_alias
from neuron_mlir.portability import LEGACY_MODULE, Restriction
from neuron_mlir.sources import Stack

MAX_FREE_DIMENSIONS = max(
    slot.rank for opcode in INSTRUCTION_SET.opcodes for slot in opcode.slots.values()
)
_MOVES_BITS = (
    Transfer,
    Exchange,
    Collective,
    Copy,
    Fill,
    Shuffle,
    Transpose,
)
_NOT_COMPUTE = (Transfer, Exchange, Collective, Sequenced)


@dataclass(frozen=True)
class VerifyTargetPass(ModulePass):
    """Refuse what the module's chip cannot do, and warn of what only the vendor refuses."""

    name = "verify-target"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        found: dict[tuple[str, Stack], Restriction] = {}  # once for both cores
        for kernel in kernels_of(op):
            require_interface(kernel)
            check, errors = TargetCheck(arch_of(op)), Errors()
            for each in in_order(kernel.body.block):
                try:
                    for restriction in check(each):
                        found.setdefault((restriction.instead, stack_of(each)), restriction)
                except Error as error:
                    errors.add(error)
            errors.raise_any()
        if LEGACY_MODULE in op.attributes:
            return
        for (_, stack), restriction in found.items():
            restriction.warning(stack).issue()


class TargetCheck:
    """Takes a kernel's ops in order. The tracer uses it too, while the loops are still running."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._fp8_forms: set[DType] = set()
        self._refused: set[SSAValue] = set()
        """Tiles that cannot exist, whose every use would repeat that."""
        self._passed: dict[tuple[Form | None, int], LocationAttr] = {}

    def __call__(self, op: Operation) -> Sequence[Restriction]:
        """Raise the op's error, or return the restrictions that it breaks."""
        try:
            if isinstance(op, AllocOp):
                _check_allocation(op, self._arch)
            elif isinstance(op, nki.NkiOp):
                return self._check(op)
        except (Error, InvalidIR) as error:
            self._refused.update(op.results)
            raise located(error, op) from None
        return ()

    def _check(self, op: nki.NkiOp) -> Sequence[Restriction]:
        # A collective's rules look at its surroundings. Warnings are given once for each line.
        form = None if isinstance(op, Collective) else op.form
        if (key := (form, id(line_of(op.location)))) in self._passed:
            return ()
        refs = dict(op.refs())
        if not self._refused.isdisjoint(ref.buffer for ref in refs.values()):
            return ()
        _check_operands(op, refs, self._arch)
        _check_one_fp8_form(refs, self._fp8_forms)
        _warn_of_rounded_constants(op, refs)
        op.check_target(refs, self._arch)
        op.check_limits(refs, self._arch)
        if form:
            self._passed[key] = op.location
        checks = (type(op).restrictions, *ALIAS_RESTRICTIONS * op.has_alias)
        return [broken for check in checks for broken in check(op, refs, self._arch)]


def _check_allocation(op: AllocOp, arch: Arch) -> None:
    buffer = buffer_of(op.results[0])
    if buffer.memory is Memory.HBM:
        return
    limit = arch.core.on_chip(buffer.memory).num_partitions
    if buffer.partitions > limit:
        raise Error(
            f"a tile of shape {buffer.shape} has {buffer.partitions} partitions, but "
            f"{buffer.memory.name} has {limit}; split dimension 0 into tiles of at most {limit}",
            "too-many-partitions",
        )
    if (address := manual_address(op.results[0])) is None:
        return
    partition, byte = address
    if min(address) < 0 or partition + buffer.partitions > limit:
        message = f"a tile of {buffer.partitions} partitions at address {address}"
        raise Error(f"{message} lies outside {buffer.memory.name}", "bad-address")
    bank = arch.core.psumbuf.bank_size
    if buffer.memory is Memory.PSUM and byte % bank:
        raise Error(
            f"a PSUM tile starts on a bank of {bank} bytes, so its address cannot be {byte}; "
            f"the nearest is {round(byte / bank) * bank}",
            "bad-address",
        )


def _check_operands(op: nki.NkiOp, refs: Refs, arch: Arch) -> None:
    is_compute = not isinstance(op, _NOT_COMPUTE)
    for role, ref in refs.items():
        if (address := manual_address(ref.buffer)) and address[1] % ref.dtype.size:
            message = f"{ref.describe(role)} is placed at byte {address[1]}"
            raise Error(f"{message}, which is not aligned for {ref.dtype}", "bad-address")
        if ref.dtype.kind is Kind.PACKED and not op.SCALES:
            is_same = all(other.dtype is ref.dtype for other in refs.values())
            if not (is_same and isinstance(op, _MOVES_BITS)):
                message = f"{ref.describe(role)} is {ref.dtype}, which {op.name} can at most move"
                raise Error(f"{message} unchanged", "bad-dtype")
        if ref.alias:
            check_alias(op, role, ref, arch)
        if is_compute and role not in op.SCALES.values():
            _check_compute_operand(op, role, ref, arch)


def _check_compute_operand(op: nki.NkiOp, role: str, ref: Ref, arch: Arch) -> None:
    tile, name = ref.tile, partial(ref.describe, role)  # finding a name reads the source
    if tile.step != 1 and tile.partitions > 1:
        raise Error(
            f"{name()} steps across partitions by {tile.step}, but an engine takes consecutive "
            "partitions; move the data with nisa.dma_copy",
            "partition-stride",
        )
    if ref.first_partition not in (starts := arch.core.start_partitions(tile.partitions)):
        raise Error(
            f"{name()} starts on partition {ref.first_partition}, but {tile.partitions} partitions "
            f"must start on {one_of(starts)}; move them with nisa.dma_copy or nc_stream_shuffle",
            "start-partition",
        )
    if len(tile.free.shape) > MAX_FREE_DIMENSIONS < len(dims := fold(tile.free.dims)):
        message = f"{name()} walks {len(dims)} free dimensions"
        raise Error(f"{message}, but an engine walks {MAX_FREE_DIMENSIONS}", "too-many-dimensions")
    if ref.memory is not Memory.PSUM:
        return
    if op.engine and op.engine.data is EngineType.POOL:
        message = f"{name()} is in PSUM, which the GpSimd engine cannot reach"
        raise Error(f"{message}; go through a tile in SBUF with nisa.tensor_copy", "wrong-memory")
    cell = arch.psum_write_size
    if op.roles()[role].writes and ref.dtype.size < cell and op.runs_on is not EngineType.PE:
        raise Error(
            f"{name()} is {ref.dtype} in PSUM, where this engine writes no less than {cell} bytes; "
            "use a float32 tile, or one in SBUF",
            "bad-dtype",
        )


def _warn_of_rounded_constants(op: nki.NkiOp, refs: Refs) -> None:
    """A bundle holds them as float32, so no run could tell."""
    operators = (value.data for value in op.properties.values() if isinstance(value, AluOpAttr))
    if any(each.is_bitvec for each in operators) or not any(
        r.dtype.is_integer for r in refs.values()
    ):
        return
    for role in op.roles().keys() - refs.keys():
        value = immediate_value(op.properties[role]) if role in op.properties else 0.5
        if isinstance(value, int) and value != (rounded := int(np.float32(value))):
            message = f"the constant {value} passes through float32 and becomes {rounded}"
            warn(f"{message}; only integers up to 2**24 are safe", "rounded-integer", stack_of(op))


def _check_one_fp8_form(refs: Refs, seen: set[DType]) -> None:
    seen.update(ref.dtype for ref in refs.values() if ref.dtype in FP8_FORMS)
    if len(seen) > 1:
        seen.clear()
        message = f"this kernel uses both {' and '.join(FP8_FORMS)}"
        raise Error(f"{message}, which share one hardware type; choose one", "mixed-fp8")
