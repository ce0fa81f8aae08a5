"""Building the five streams of a core, and the queues beside them."""

from functools import partial
from itertools import count, cycle

from xdsl.dialects.builtin import LocationAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, Arch, EngineType
from neuron_mlir.chip.activation import ACTIVATION_TABLE_LOAD
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.instructions.collectives import RingRank, TypedCollective
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, index_address
from neuron_mlir.dialects.instructions.registers import RegisterLoad, RegisterStore
from neuron_mlir.dialects.neuron import DgeMode, EngineAttr, LoopOp, NextOp, Ref, ResultOp
from neuron_mlir.dialects.neuron.aliases import IndexedOp, storage_of
from neuron_mlir.dialects.neuron.attributes import integer, integers
from neuron_mlir.dialects.neuron.kernels import hbm_buffers
from neuron_mlir.dialects.neuron.locations import copy_at, stack_at
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.passes.bir.collective_bundles import collective_bundles, ring_rank_bundles
from neuron_mlir.passes.bir.load_activation_tables import loads_tables
from neuron_mlir.passes.bir.tile_table import TileTable
from neuron_mlir.passes.bir.transfer_bundles import (
    MEETING_SEMAPHORE,
    direct_bundles,
    meeting_bundles,
    memory_access,
    transfer_of,
)
from neuron_mlir.passes.isa.listings import Listing, Queued
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import SBUF_VARIABLE
from neuron_mlir.wire.enums import BranchTarget, ClearMode, Comparison, Tag, UpdateMode, WaitMode
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.image import pack_uses
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.upgrades import VERSION, plain_table

_REACHES, _INCREMENT = WaitMode.ge, UpdateMode.increment


class StreamBuilder:
    def __init__(self, kernel: FuncOp, arch: Arch, listing: Listing) -> None:
        self.arch, self._listing = arch, listing
        self.resident_set: int | None = None
        self._location = kernel.location
        self._variables = {value: id for id, value in enumerate(hbm_buffers(kernel), 1)}
        self._listed = {id for value, id in self._variables.items() if _is_of_the_host(value)}
        self._activation_sets: dict[int, int] = {}
        self._queues: list[Queued] = [[]]
        self._groups: dict[Attribute, int] = {}
        self._dtypes: set[DType] = set()
        self._labels, self._barriers = count(step=2), count()
        self._open_loops: list[int] = []
        self._lengths = dict.fromkeys(DATAPATH_ENGINES, 0)
        self._tiles, self._has_table = TileTable(), False
        self._emit_everywhere(opcodes.SET_ORDERING_MODE, {}, kernel.location)

    def add(self, op: bir.BirOp) -> None:
        bundles, engine, at = self._bundles(op), op.runs_on, op.location
        if not (has_alias := op.has_alias):
            for touch in op.touches:
                self._dtypes.add(touch.pattern.data.free.dtype)
        else:
            self._dtypes.update(ref.dtype for _, ref in op.refs())
            self._has_table |= isinstance(op, bir.TransferOp | bir.SendRecvOp)
            for opcode, fields in bundles:
                for name, slot in opcode.slots.items():
                    slot.template(self.arch.generation).arm(fields[name])
        if (wait := op.wait) is not None:
            # A bundle holds one wait. The others go ahead of it, two to an EVENT_SEMAPHORE.
            waits = list(wait.data)
            if waits and bundles and type(op) is not bir.DrainOp:
                bundles[0][1].update(_wait(*waits.pop()))
            for index in range(0, len(waits), 2):
                self._emit(engine, opcodes.EVENT_SEMAPHORE, _two_waits(waits[index:]), at)
        if (signal := op.signal) is not None and not isinstance(op, bir.TransferOp):
            for opcode, fields in reversed(bundles):
                if opcode.has_header:
                    fields.update(update_mode=_INCREMENT, update_idx=signal.value.data)
                    break
        first = self._lengths[engine]
        self._tiles.add(op, uses := pack_uses(engine, range(first, first + len(bundles))))
        if guards := _guards_of(op) if has_alias or op.takes_registers else ():
            for use in uses:
                self._listing.add_guards(use, guards, at)
        for opcode, fields in bundles:
            self._emit(engine, opcode, fields, at)
        if type(op) is bir.FenceOp:
            self._reset_semaphores(op)

    def _reset_semaphores(self, fence: bir.BirOp) -> None:
        clear = {
            "mode": ClearMode.semaphore_range,
            "range_first": COMMON.runtime_reserved_semaphores,
            "range_last": MEETING_SEMAPHORE - 1,
        }
        self._emit_everywhere(opcodes.SYNC_BARRIER, {}, fence.location)
        self._emit(fence.runs_on, opcodes.EVENT_SEMAPHORE_RANGE_CLEAR, clear, fence.location)
        self._emit_everywhere(opcodes.SYNC_BARRIER, {}, fence.location)

    def add_edge(self, op: LoopOp | NextOp) -> None:
        """A loop has a label at its test, and the next one after its end."""
        if isinstance(op, LoopOp):
            self._open_loops.append(label := op.unrolling.label(next(self._labels)))
            self._emit_everywhere(opcodes.BRANCH_LABEL, {"label_id": label}, op.location)
            for engine, test in zip(DATAPATH_ENGINES, op.tests, strict=True):
                self._emit(engine, opcodes.COMPARE_BRANCH, _exit(test, label + 1), op.location)
        else:
            label = self._open_loops.pop()
            self._emit_everywhere(opcodes.COMPARE_BRANCH, _branch(label), op.location)
            self._emit_everywhere(opcodes.BRANCH_LABEL, {"label_id": label + 1}, op.location)
        if loads_tables(op if isinstance(op, LoopOp) else op.parent_op()):
            self.resident_set = None
        if self._queues[-1]:  # a queue runs in order, so it cannot serve both sides of a branch
            self._queues.append([])

    def finish(self) -> isa.ProgramOp:
        body = [
            self._container(isa.StreamOp, block, engine=EngineAttr.of(engine))
            for engine, block in self._listing.blocks.items()
        ]
        for number, queue in enumerate(self._queues):
            if queue:
                self._listing.add_queue(f"q{number}", _rotation(queue), queue, self._location)
        body += self._listing.queues
        body += (isa.GroupsOp.create(properties={"ranks": ranks}) for ranks in self._groups)
        properties: dict[str, Attribute] = {"version": integer(VERSION)}
        if self._has_table:
            properties["table"] = integers(plain_table(len(self._variables)))
        if self._activation_sets:
            properties["activation_sets"] = integers(tuple(self._activation_sets))
        for form in self._dtypes.intersection(FP8_FORMS):
            properties["fp8_form"] = StringAttr(form.value)
        self._tiles.empty_into(self._listing)
        program = self._container(isa.ProgramOp, Block(body + self._listing.tables), **properties)
        program.operands = list(self._variables)
        assert isinstance(program, isa.ProgramOp)
        return program

    def _container(self, kind: type[Operation], body: Block, **properties: Attribute) -> Operation:
        return kind.create(properties=properties, regions=[Region(body)], location=self._location)

    def _emit(self, engine: EngineType, opcode: Opcode, fields: Fields, at: LocationAttr) -> None:
        if opcode.generation > self.arch.generation:
            raise Error(f"{self.arch} has no {opcode.name}", "unsupported-on-target")
        self._lengths[engine] += 1
        if self._open_loops and opcode.has_header and (copy := copy_at(at)):
            fields = fields | {"debug_hint": copy}
        self._listing.add_bundle(engine, opcode, fields, at)

    def _emit_everywhere(self, opcode: Opcode, fields: Fields, at: LocationAttr) -> None:
        for engine in DATAPATH_ENGINES:
            self._emit(engine, opcode, fields, at)

    def _bundles(self, op: bir.BirOp) -> Bundles:
        if isinstance(op, bir.TransferOp):
            return [self._trigger(op)] if op.dge_mode.data is DgeMode.none else self._direct(op)
        if op.SLOTS:
            return self._listing.bundles_of(op, partial(op.bundles, arch=self.arch))
        refs = dict(op.refs())
        if isinstance(op, Meeting):
            return meeting_bundles(op, self._variable, self._barriers)
        if isinstance(op, TypedCollective | RingRank):
            group_id = self._groups.setdefault(op.groups, len(self._groups))
            if isinstance(op, RingRank):
                return ring_rank_bundles(op, group_id)
            return collective_bundles(op, refs, self._variable, group_id)
        if isinstance(op, RegisterLoad | RegisterStore):
            return [memory_access(op, refs, self._variable(op.operands[0]))]
        if isinstance(op, bir.LoadActivationTableOp):
            self.resident_set = op.set.value.data
            sets = self._activation_sets
            index = sets.setdefault(self.resident_set, len(sets))
            return [(ACTIVATION_TABLE_LOAD, {"act_tbl_sel": index})]
        return op.bundles(refs, self.arch)

    def _direct(self, op: bir.TransferOp) -> Bundles:
        assert op.signal is not None
        variables = tuple([self._variable(buffer) for buffer in op.operands])
        self._has_table |= not self._listed.isdisjoint(variables)
        make = partial(direct_bundles, op, variable=self._variable, listed=self._listed)
        bundles = self._listing.bundles_of(op, make, variables)
        for opcode, fields in bundles:
            if opcode is opcodes.DMA_DIRECT2D:
                fields["semaphore"] = op.signal.value.data
        return bundles

    def _trigger(self, op: bir.TransferOp) -> tuple[Opcode, Fields]:
        assert op.signal is not None
        if op.has_alias:
            raise Error("a queued transfer has static addresses; use dge_mode swdge", "invalid-ir")
        queue, name = self._queues[-1], f"q{len(self._queues) - 1}"
        transfer = transfer_of(op, dict(op.refs()), self._variable)
        queue.append((transfer, op.signal.value.data, op.location))
        return opcodes.DMA_TRIGGER, {"dma_queue_name": name, "block_id": len(queue) - 1}

    def _variable(self, buffer: SSAValue) -> int:
        return self._variables.get(storage_of(buffer), SBUF_VARIABLE)


def _rotation(queue: Queued) -> tuple[int, ...]:
    rotation = tuple(dict.fromkeys(semaphore for _, semaphore, _ in queue))
    for (_, semaphore, at), wanted in zip(queue, cycle(rotation), strict=False):
        if semaphore != wanted:
            message = "queued transfers must take their semaphores in rotation"
            raise Error(message, "invalid-ir", stack_at(at))
    return rotation


def _is_of_the_host(buffer: SSAValue) -> bool:
    """Whether it is an argument or a result, which only the launch gives an address."""
    users = (use.operation for use in buffer.uses)
    return type(buffer.owner) is Block or any(type(op) in (ReturnOp, ResultOp) for op in users)


def _guards_of(op: bir.BirOp) -> tuple[Guard, ...]:
    if isinstance(op, bir.RegisterAluOp):
        return op.guards.data if op.guards else ()
    return tuple(
        guard._replace(address=index_address(Ref(alias.index, alias.pattern)))
        for _, ref in op.refs()
        if isinstance(alias := ref.alias, IndexedOp) and alias.guards
        for guard in alias.guards.data
    )


def _branch(label: int) -> Fields:
    return {"br_target_mode": BranchTarget.relative_immediate, "br_immediate": label}


def _exit(test: tuple[SSAValue, ...], label: int) -> Fields:
    numbers = (id.value.data for value in test if (id := register_of(value).id) is not None)
    condition = Comparison.eq if len(test) == 1 else Comparison.ge_register
    registers = dict(zip(("cmp_reg0", "cmp_reg1"), numbers, strict=False))
    return _branch(label) | registers | {"cmp_op": condition, "cmp_dtype": Tag.int32}


def _wait(semaphore: int, count: int) -> Fields:
    return {"wait_mode": _REACHES, "wait_idx": semaphore, "semaphore_value": count}


def _two_waits(waits: list[tuple[int, int]]) -> Fields:
    fields = _wait(*waits[0])
    for semaphore, value in waits[1:2]:
        fields.update(ext_wait_mode=WaitMode.ge, ext_wait_idx=semaphore, ext_wait_value=value)
    return fields
