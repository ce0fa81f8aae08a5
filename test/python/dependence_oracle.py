"""Which waits a lowered kernel needs, by brute force: sets of bytes, and a transitive closure.

It shares nothing with insert-semaphores or the race check: no boxes, histories or clocks.
"""

from itertools import combinations, pairwise, product

import numpy as np

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.dialects import bir

BANK, TRANSFER_INCREMENT = 2048, 16
WINDOWS = {"trn1": 8, "trn2": 8, "trn3": 16}
TRN1_RIVALS = {
    Memory.SBUF: {EngineType.DVE, EngineType.POOL},
    Memory.PSUM: {EngineType.DVE, EngineType.ACTIVATION},
}


def cells(ref):
    """Every byte of an operand; in PSUM, every bank."""
    tile, size = ref.tile, ref.dtype.size
    steps = (range(0, count * stride or 1, stride or 1) for count, stride in tile.free.dims)
    starts = {(tile.free.offset + sum(shifts)) * size for shifts in product(*steps)}
    columns = {start + byte for start in starts for byte in range(size)}
    if ref.memory is Memory.PSUM:
        return {("psum", column // BANK) for column in columns}
    if ref.memory is Memory.HBM:
        return {(ref.buffer, column) for column in columns}
    return set(product(range(tile.start, tile.start + tile.partitions), columns))


def is_transfer(op):
    return isinstance(op, bir.TransferOp)


def dependences(ops, arch):
    """The pairs (i, j) for which op i must end before op j issues. The last op is the drain."""
    touched = [[(cells(ref), ref.memory, writes) for ref, writes in op.accesses()] for op in ops]
    pairs = [(i, len(ops) - 1) for i, op in enumerate(ops) if is_transfer(op)]
    for (i, first), (j, second) in combinations(enumerate(ops), 2):
        engines = {op.runs_on for op in (first, second) if not is_transfer(op)}
        computes = not is_transfer(first) and not is_transfer(second)
        if computes and engines == {EngineType.PE}:
            continue
        for (a, memory, a_writes), (b, other, b_writes) in product(touched[i], touched[j]):
            share_a_port = arch == "trn1" and memory is other and engines == TRN1_RIVALS.get(memory)
            if (share_a_port and a_writes == b_writes) or (
                (a_writes or b_writes) and not a.isdisjoint(b)
            ):
                pairs.append((i, j))
    return pairs


def is_safe(ops, waits, pairs, arch):
    """Whether these waits, a list of (semaphore, count) for each op, keep every dependence."""
    count = len(ops)
    before = np.zeros((2 * count, 2 * count), bool)  # op i issues at i and ends at count + i
    for (i, first), (j, second) in combinations(enumerate(ops), 2):
        if first.runs_on is second.runs_on:
            before[i, j] = True
            before[count + i, count + j] = not (is_transfer(first) or is_transfer(second))
    queued = [i for i, op in enumerate(ops) if is_transfer(op) and op.dge_mode.data == "none"]
    for i, j in pairwise(queued):
        before[count + i, count + j] = True
    for engine in (EngineType.DVE, EngineType.ACTIVATION):
        own = [i for i, op in enumerate(ops) if op.runs_on is engine and not is_transfer(op)]
        for i, j in zip(own, own[WINDOWS[arch] :], strict=False):
            before[count + i, j] = True
    before[range(count), range(count, 2 * count)] = True
    posts = {}
    for i, op in enumerate(ops):
        if op.signal is not None:
            increment = TRANSFER_INCREMENT if is_transfer(op) else 1
            posts.setdefault(op.signal.value.data, {})[count + i] = increment
    known = -1
    while known != (known := before.sum()):
        for via in range(2 * count):
            before[before[:, via]] |= before[via]
        for j, (semaphore, value) in ((k, wait) for k in range(count) for wait in waits[k]):
            for post in posts[semaphore]:
                without = sum(
                    increment
                    for other, increment in posts[semaphore].items()
                    if other != post and not before[post, other] and not before[j, other]
                )
                before[post, j] |= without < value
    return all(before[count + i, j] for i, j in pairs)
