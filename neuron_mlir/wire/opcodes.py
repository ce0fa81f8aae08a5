"""The opcodes that steer the engines, and that start transfers and collectives."""

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.wire import collective_formats as cc
from neuron_mlir.wire import formats as f
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.rules import collectives, control, dma

_POOL, _ANY = (EngineType.POOL,), DATAPATH_ENGINES
_MOVERS = (EngineType.SP, EngineType.ACTIVATION, EngineType.POOL)

# fmt: off
EVENT_SEMAPHORE = Opcode(
    0xA0, "event_semaphore", f.CTRL_ES, _ANY,
    "Two waits and two updates, run by the sequencer ahead of earlier compute.",
    rules=())
DRAIN = Opcode(
    0xA2, "drain", f.CTRL_NO, _ANY,
    "Finish this engine's instructions.",
    rules=())
NOP = Opcode(
    0xA4, "nop", f.CTRL_NO, _ANY,
    "Nothing but its wait and its update.",
    rules=())
MOVE = Opcode(
    0xA7, "move", f.CTRL_MV, _ANY,
    "Set up to eight registers, from registers or immediates.",
    rules=(control.move,))
ALU_OP = Opcode(
    0xA8, "alu_op", f.CTRL_AL, _ANY,
    "Register dst = src0 op src1, or op immediate.",
    rules=(control.alu,))
COMPARE_BRANCH = Opcode(
    0xA9, "compare_branch", f.CTRL_BR, _ANY,
    "Branch if a comparison of registers holds.",
    rules=(control.branch,))
TENSOR_LOAD = Opcode(
    0xAA, "tensor_load", f.MEM_2D, _ANY,
    "Load the registers that data lists, extending each element to 32 bits.",
    rules=(control.INTO_REGISTERS, control.memory_access))
TENSOR_STORE = Opcode(
    0xAB, "tensor_store", f.MEM_2D, _ANY,
    "Store the registers that data lists, truncated, or data itself.",
    rules=(control.memory_access,))
EVENT_SEMAPHORE_RANGE_CLEAR = Opcode(
    0xB0, "event_semaphore_range_clear", f.CTRL_ER, _ANY,
    "Clear events, or zero a range or a set of semaphores.",
    rules=())
SET_ORDERING_MODE = Opcode(
    0xB1, "set_ordering_mode", f.CTRL_OM, _ANY,
    "Opens every stream. Mode 0 is relaxed.",
    rules=())
DMAMEMCPY = Opcode(
    0xB8, "dmamemcpy", f.DMA_DIRECT2D, _MOVERS,
    "What the vendor's loader makes of dma_direct2d, with absolute addresses.",
    rules=(dma.direct,))
DMA_TRIGGER = Opcode(
    0xC1, "dma_trigger", f.PSEUDO_DMA_TRIGGER, _ANY,
    "Start transfer block_id of a queue that the manifest describes.",
    rules=())
TRIGGER_COLLECTIVE = Opcode(
    0xC8, "trigger_collective", cc.PSEUDO_TRIGGER_COLLECTIVE, _ANY,
    "Start a collective on num_elements of one variable, into another.",
    rules=(collectives.trigger,))
SEND_RECV = Opcode(
    0xCB, "send_recv", cc.PSEUDO_SEND_RECV, _ANY,
    "Start sending bytes of a variable to another rank, or receiving them.",
    rules=(collectives.send_recv,))
BRANCH_LABEL = Opcode(
    0xCC, "branch_label", f.PSEUDO_BRANCH_LABEL, _ANY,
    "The place to which a compare_branch with this label_id as its target goes.",
    rules=())
PSEUDO_TENSOR_STORE = Opcode(
    0xCD, "pseudo_tensor_store", f.PSEUDO_MEM_2D, _ANY,
    "tensor_store into a variable.",
    rules=(control.memory_access,))
PSEUDO_TENSOR_LOAD = Opcode(
    0xCE, "pseudo_tensor_load", f.PSEUDO_MEM_2D, _ANY,
    "tensor_load from a variable.",
    rules=(control.INTO_REGISTERS, control.memory_access))

DMA_DIRECT2D = Opcode(
    0xD4, "dma_direct2d", f.PSEUDO_DMA_DIRECT2D, _MOVERS,
    "Start a transfer of two dimensions of runs; on landing it adds sem_increment to semaphore.",
    rules=(dma.direct,))
SYNC_BARRIER = Opcode(
    0xD5, "sync_barrier", f.PSEUDO_SYNC_BARRIER, _ANY,
    "Finish this engine's instructions, then wait until all five engines are here.",
    rules=())
CORE_BARRIER = Opcode(
    0xD8, "core_barrier", f.PSEUDO_CORE_BARRIER, _POOL,
    "Add 1 to the other core's semaphore, then wait until it has done as much for ours.",
    generation=3, rules=(control.core_barrier,))
TRIGGER_COLLECTIVE2 = Opcode(
    0xD9, "trigger_collective2", cc.PSEUDO_TRIGGER_COLLECTIVE2, _POOL,
    "Start a collective on strided operands. Its update is posted when dst is complete.",
    rules=(collectives.trigger,))
COLLECTIVE_EXTENSION = Opcode(
    0xDA, "collective_extension", cc.PSEUDO_COLLECTIVE_EXTENSION, _POOL,
    "The rest of the trigger_collective2 before it.",
    extends=TRIGGER_COLLECTIVE2, rules=(collectives.ids, collectives.extension))
DMA_EXTENSION = Opcode(
    0xDA, "dma_extension", f.PSEUDO_DMA_EXTENSION, _MOVERS,
    "The rest of the dma_direct2d before it, when that is indirect, bounded or transposes.",
    rules=(dma.extension,))
RING_RANK = Opcode(
    0xDB, "ring_rank", cc.PSEUDO_RING_RANK, _ANY,
    "Set a register to the rank that lies iteration_id places back on a channel's ring.",
    rules=(collectives.ids, collectives.rank))
RANK_ID = Opcode(
    0xDC, "rank_id", cc.PSEUDO_RANK_ID, _ANY,
    "Set a register, or a word of SBUF, to this rank's number.",
    rules=(collectives.rank,))
PREFETCH_HINT = Opcode(
    0xDD, "prefetch_hint", f.PSEUDO_PREFETCH_HINT, _ANY,
    "Announces a loop's branch back, for the fetching of bundles. It changes no result.",
    rules=())
# fmt: on

COLLECTIVE_TRIGGERS = (TRIGGER_COLLECTIVE, TRIGGER_COLLECTIVE2, SEND_RECV)


MARKERS = (SET_ORDERING_MODE, BRANCH_LABEL, DMA_EXTENSION, COLLECTIVE_EXTENSION)
"""They take no step of their own."""
BARRIERS = (SYNC_BARRIER, CORE_BARRIER)
ONLY_EVENTS = frozenset((*MARKERS, *BARRIERS, EVENT_SEMAPHORE, DRAIN, NOP, PREFETCH_HINT))


UNSUPPORTED = {
    0x22: "activate_quantize",
    0x45: "pool",
    0x74: "tensor_scalar_addr",
    0x85: "kernel_call",
    0xC2: "dma_rearm",
    0xC3: "dma_barrier",
    0xC4: "dma_memcpy_full_indirect",
    0xC7: "trigger_all_reduce",
    0xCA: "embedding_update",
    0xCF: "dma_swap_queue_set",
    0xD1: "function_begin",
    0xD2: "function_return",
    0xD3: "function_call",
    0xD6: "range_check",
    0xDE: "tensor_completion",
    0xDF: "library_reload",
    0xF0: "extended_instruction",
}
"""Opcodes of the vendor's whose meaning is not public, so that a refusal can name them."""
