"""convert-bir-to-isa: one list of instructions becomes five streams of bundles."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from xdsl.dialects.builtin import LocationAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, Arch, EngineType, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.neuron import (
    AliasOp,
    AllocOp,
    DgeMode,
    EngineAttr,
    OffsetOp,
    Ref,
    RegisterOp,
    Tile,
    buffer_of,
    forms,
)
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import integers
from neuron_mlir.dialects.neuron.kernels import hbm_buffers, is_ours
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.passes import shapes
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.addresses import require_physical
from neuron_mlir.passes.bir.bundles import ENCODERS
from neuron_mlir.passes.bir.bundles.operands import Bundles, Fields, Refs, address_register
from neuron_mlir.passes.bir.bundles.registers import memory_access
from neuron_mlir.passes.bir.select_templates import templates_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.activation_tables import SETS
from neuron_mlir.wire.addresses import SBUF_VARIABLE
from neuron_mlir.wire.enums import UpdateMode, WaitMode, input_tag, output_tag
from neuron_mlir.wire.opcodes import Opcode
from neuron_mlir.wire.transfers import COMPLETION, Side, Transfer, direct_fields

_QUEUE = "q0"


@dataclass(frozen=True)
class ConvertBirToIsaPass(KernelPass):
    """Replace a kernel's `bir` ops by an `isa.program`."""

    name = "convert-bir-to-isa"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops, block = self.ops_of(kernel, "bir", bir.BirOp), kernel.body.block
        for op in block.ops:
            if isinstance(op, isa.ProgramOp) and not ops:
                return
            if isinstance(op, isa.ProgramOp) or not (is_ours(op) or isinstance(op, ReturnOp)):
                raise error_at(op, f"{op.name} cannot be lowered to bundles", "unsupported")
        program = _ProgramBuilder(kernel, arch)
        for op in ops:
            refs = dict(op.refs())
            self._check_ready(op, refs, program)
            try:
                program.add(op, refs)
            except Error as error:
                raise error.at(stack_of(op)) from None
        if not ops or not isinstance(ops[-1], bir.DrainOp):
            raise self.not_ready(kernel, "does not end in a bir.drain", "insert-semaphores")

        assert block.last_op is not None
        insert_before(block.last_op, [program.finish()])
        definitions = [op for op in reversed(block.ops) if op.results and _is_on_chip_or_alias(op)]
        for op in chain(ops, definitions):
            block.erase_op(op)

    def _check_ready(self, op: bir.BirOp, refs: Refs, program: "_ProgramBuilder") -> None:
        registers = list(op.registers) if op.takes_registers else []
        for ref in refs.values():
            require_physical(self, op, ref)
            if (alias := ref.alias) is None:
                continue
            if isinstance(alias, OffsetOp):
                raise self.not_ready(op, "has an offset register", "lower-address-kinds")
            if isinstance(alias, bir.AtRegisterOp):
                registers.append(alias.register)
        if any(register_of(register).id is None for register in registers):
            raise self.not_ready(op, "names a register that has no id", "allocate-registers")
        if isinstance(op, bir.MultiplyOp) and op.group is None:
            raise self.not_ready(op, "has no group", "mark-accumulation-groups")
        if isinstance(op, forms.Activating) and program.resident_set not in SETS[op.op.data]:
            raise self.not_ready(op, f"has no table for {op.op.data}", "load-activation-tables")
        if isinstance(op, bir.TransferOp) and op.signal is None:
            raise self.not_ready(op, "has no semaphore", "insert-semaphores")
        if op.templates != templates_of(type(op), program.arch):
            raise self.not_ready(op, f"lacks the templates of {program.arch}", "select-templates")


def _is_on_chip_or_alias(op: Operation) -> bool:
    if isinstance(op, AllocOp):
        return buffer_of(op.results[0]).memory is not Memory.HBM
    return isinstance(op, AliasOp | RegisterOp)


class _ProgramBuilder:
    def __init__(self, kernel: FuncOp, arch: Arch) -> None:
        self.arch = arch
        self.resident_set: int | None = None
        self._location = kernel.location
        self._variables = {value: id for id, value in enumerate(hbm_buffers(kernel), 1)}
        self._streams = {engine: Block() for engine in DATAPATH_ENGINES}
        self._activation_sets: dict[int, int] = {}
        self._transfers: list[isa.TransferOp] = []
        self._transfer_semaphores: list[int] = []
        self._dtypes: set[DType] = set()
        for engine in DATAPATH_ENGINES:
            self._emit(engine, opcodes.SET_ORDERING_MODE, {}, kernel.location)

    def add(self, op: bir.BirOp, refs: Refs) -> None:
        self._dtypes.update(ref.dtype for ref in refs.values())
        bundles = self._bundles(op, refs)
        if any(ref.alias for ref in refs.values()):
            for opcode, fields in bundles:
                for name, slot in opcode.slots.items():
                    slot.template(self.arch.generation).arm(fields[name])
        engine, waits = op.runs_on, list(op.wait.data if op.wait else ())
        # A bundle holds one wait. The others go ahead of it, two to an EVENT_SEMAPHORE.
        own = waits.pop() if waits and not isinstance(op, bir.DrainOp) else None
        for index in range(0, len(waits), 2):
            self._emit(engine, opcodes.EVENT_SEMAPHORE, _two_waits(waits[index:]), op.location)
        if own:
            bundles[0][1].update(_wait(*own))
        if op.signal is not None and not isinstance(op, bir.TransferOp):
            bundles[-1][1].update(update_mode=UpdateMode.increment, update_idx=op.signal.value.data)
        for opcode, fields in bundles:
            self._emit(engine, opcode, fields, op.location)

    def finish(self) -> isa.ProgramOp:
        body = [
            self._container(isa.StreamOp, block, engine=EngineAttr.of(engine))
            for engine, block in self._streams.items()
        ]
        if self._transfers:
            rotation = tuple(dict.fromkeys(self._transfer_semaphores))
            for number, semaphore in enumerate(self._transfer_semaphores):
                if semaphore != rotation[number % len(rotation)]:
                    message = "queued transfers must take their semaphores in rotation"
                    raise error_at(self._transfers[number], message, "invalid-ir")
            settings = {"name": StringAttr(_QUEUE), "semaphores": integers(rotation)}
            body.append(self._container(isa.QueueOp, Block(self._transfers), **settings))
        properties: dict[str, Attribute] = {}
        if self._activation_sets:
            properties["activation_sets"] = integers(tuple(self._activation_sets))
        for form in self._dtypes.intersection(FP8_FORMS):
            properties["fp8_form"] = StringAttr(form.value)
        program = self._container(isa.ProgramOp, Block(body), **properties)
        program.operands = list(self._variables)
        assert isinstance(program, isa.ProgramOp)
        return program

    def _container(self, kind: type[Operation], body: Block, **properties: Attribute) -> Operation:
        return kind.create(properties=properties, regions=[Region(body)], location=self._location)

    def _emit(self, engine: EngineType, opcode: Opcode, fields: Fields, at: LocationAttr) -> None:
        self._streams[engine].add_op(isa.BUNDLE_OPS[opcode].of(fields, at))

    def _bundles(self, op: bir.BirOp, refs: Refs) -> Bundles:
        if encoder := ENCODERS.get(type(op)):
            return encoder(op, refs, self.arch)
        if isinstance(op, bir.TransferOp):
            return [self._dma(op, refs["src"], refs["dst"])]
        if isinstance(op, bir.RegisterLoadOp | bir.RegisterStoreOp):
            return [memory_access(op, refs, self._variable(op.operands[0]))]
        if isinstance(op, bir.LoadActivationTableOp):
            self.resident_set = op.set.value.data
            sets = self._activation_sets
            index = sets.setdefault(self.resident_set, len(sets))
            return [(opcodes.ACTIVATION_TABLE_LOAD, {"act_tbl_sel": index})]
        assert isinstance(op, bir.DrainOp)
        return [(opcodes.NOP, {})]

    def _dma(self, op: bir.TransferOp, src: Ref, dst: Ref) -> tuple[Opcode, Fields]:
        assert op.signal is not None
        dst_tag = input_tag(dst.dtype) if src.dtype is dst.dtype else output_tag(dst.dtype)
        transfer = Transfer(self._side(op, src, input_tag(src.dtype)), self._side(op, dst, dst_tag))
        is_queued, transposes = op.dge_mode.data is DgeMode.none, type(op) is bir.DmaTransposeOp
        if (is_queued and (src.alias or dst.alias)) or (transposes and not is_queued):
            message = (
                "a transfer with an address in a register is direct, and a transpose is queued"
            )
            raise Error(
                f"{message}, unlike this one with dge_mode {op.dge_mode.data}", "invalid-ir"
            )
        if is_queued:
            entry: dict[str, Attribute] = {
                "src": isa.SideAttr(transfer.src),
                "dst": isa.SideAttr(transfer.dst),
            }
            if transposes:
                entry["transpose"] = integers((src.shape[0], src.shape[-1]))
            self._transfers.append(isa.TransferOp.create(properties=entry, location=op.location))
            self._transfer_semaphores.append(op.signal.value.data)
            number = len(self._transfers) - 1
            return opcodes.DMA_TRIGGER, {"dma_queue_name": _QUEUE, "block_id": number}
        try:
            fields = direct_fields(transfer)
        except ValueError as reason:
            raise Error(f"{reason}; use dge_mode none", "field-overflow") from None
        fields["semaphore"], fields["sem_increment"] = op.signal.value.data, COMPLETION
        fields["dma_configs"] = op.priority.value.data if op.priority else 0
        return opcodes.DMA_DIRECT2D, fields

    def _side(self, op: bir.BirOp, ref: Ref, tag: int) -> Side:
        side = _side(ref.tile, self._variable(ref.buffer), tag)
        if ref.alias is None:
            return side
        if (register := address_register(op, ref)) is None:
            raise Error(f"{op.name} takes no indirect operand", "bad-descriptor")
        return side._replace(register=register)

    def _variable(self, buffer: SSAValue) -> int:
        return self._variables.get(storage_of(buffer), SBUF_VARIABLE)


@lru_cache(65536)
def _side(tile: Tile, variable: int, tag: int) -> Side:
    view, size = shapes.dma_runs(tile), tile.free.dtype.size

    def in_bytes(elements: int) -> int:
        partitions = (elements + shapes.PITCH // 2) // shapes.PITCH
        within = elements - partitions * shapes.PITCH
        return partitions * COMMON.statebuf.partition_step + within * size

    steps, counts = tuple(map(in_bytes, view.strides[-2::-1])), view.shape[-2::-1]
    return Side(variable, in_bytes(view.offset), tag, view.shape[-1] * size, steps, counts)


def _wait(semaphore: int, count: int) -> Fields:
    return {"wait_mode": WaitMode.ge, "wait_idx": semaphore, "semaphore_value": count}


def _two_waits(waits: list[tuple[int, int]]) -> Fields:
    fields = _wait(*waits[0])
    for semaphore, count in waits[1:2]:
        fields.update(ext_wait_mode=WaitMode.ge, ext_wait_idx=semaphore, ext_wait_value=count)
    return fields
