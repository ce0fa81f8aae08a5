"""A generator of small legal kernels that never read what they have not written."""

from copy import copy
from itertools import pairwise
from typing import NamedTuple

import nki.isa as nisa
import nki.language as nl
import numpy as np

from neuron_mlir.nki.loops import counted_loop

WIDTH = 96
FLOATS = (nl.float32, nl.bfloat16, nl.float16)
BINARY = (nl.add, nl.subtract, nl.multiply, nl.maximum, nl.minimum, nl.greater, nl.logical_and)
FUNCTIONS = (nl.copy, nl.relu, nl.tanh, nl.sigmoid, nl.gelu, nl.silu, nl.exp, nl.sin)
BANDS = ((0, 128), (0, 64), (64, 64), (32, 32), (0, 20), (64, 7), (0, 100))
EXPECTED_WARNINGS = (
    r"ignore:(?s).*\[(spill|ignored-bias|dropped-preset|activation-range|rounded-integer"
    r"|stray-index|duplicate-index)\]"
)
"""They are true of such kernels. A race or a read of unwritten data would not be."""
LIVE_TILES = 5
FREE_BYTES = [tiles * WIDTH * 4 for tiles in (24, 24, 9)]  # the last is tight enough to spill
_UNWRITTEN, _PRESET, _SUMMED = range(3)


class _Psum(NamedTuple):
    tile: object
    state: np.ndarray
    address: tuple | None


def random_kernel(source, rng):
    """`source` is a float32 [128, WIDTH] tensor. Two cores take like steps on different data."""
    builder = _Builder(source[::-1] if nl.program_id() else source, rng := copy(rng))
    builder.take_steps(rng.randint(15, 45) // builder.cores)
    return builder.finish()


class _Builder:
    def __init__(self, source, rng):
        self.source, self.rng = source, rng
        self.generation = nisa.get_nc_version()
        self.core, self.cores = nl.program_id(), nl.num_programs()
        self.outputs, self.tiles, self.accumulators = [], [], []
        self.lanes = self.depth = 0
        self.banks = rng.choice([2, 2, 10])
        self.focuses_on_psum = rng.random() < 0.4
        self.indices = []
        self.scratch = nl.zeros((128, WIDTH), nl.float32, nl.private_hbm)
        # A pinned tile crowds the others into a corner, so that their addresses are soon reused.
        size = (nl.tile_size.sbuf_fmax_bytes - rng.choice(FREE_BYTES)) // 4
        start = 8 * rng.randint(0, 40) + 64 * self.core
        ballast = nl.ndarray((1, size), nl.float32, address=(0, start))
        self.ballast = ballast[:, :: size - 1]
        nisa.dma_copy(self.ballast, source[0, :2])
        for _ in range(3):
            self.step_new_tile()
        for _ in range(self.banks - 2):
            self.step_matmul()

    def take_steps(self, count):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_matmul] * 5 + [self.step_new_tile] * 3
        steps += [self.exchange, self.read_other_core] * 4 * (self.cores - 1)
        if self.focuses_on_psum:
            on_psum = [self.step_matmul] * 3 + [self.step_preset, self.step_read_psum]
            steps += [*on_psum, self.step_loop] * 12
        for _ in range(count):
            self.rng.choice(steps)()

    def exchange(self):
        band, tile = self.rng.choice(BANDS), self.rng.choice(self.tiles)
        src, dst = (tile[nl.ds(*band), nl.ds(self.rng.randint(0, 72), 24)] for _ in range(2))
        dst = self.view(band, 24, tile, reads=False) if self.flip() else dst
        nisa.sendrecv(src, dst, 1 - self.core, 1 - self.core, self.rng.randrange(2))

    def read_other_core(self):
        mailbox = nl.ndarray((2, 32, 24), nl.float32, nl.shared_hbm)
        nisa.dma_copy(mailbox[self.core], self.view((5, 32), 24))
        nisa.core_barrier(mailbox, (0, 1))
        nisa.dma_copy(self.view((40, 32), 24, reads=False), mailbox[1 - self.core])
        if self.depth:  # or the next iteration would overwrite what the other core still reads
            nisa.core_barrier(mailbox, (0, 1))

    def step_loop(self):
        """What the body makes stays in it, and what it writes counts only if it runs."""
        if self.depth == 2:
            return
        passes, tiles, lanes = self.rng.choice([0, 1, 2, 3]), list(self.tiles), self.lanes
        accumulators, kept = list(self.accumulators), len(self.outputs)
        states = [psum.state.copy() for psum in accumulators]
        self.depth += 1
        with counted_loop(0, self.count(passes), 1) as index:
            self.lanes = 0  # the last fold of a pass may have fewer than the one before the loop
            self.indices.append(index)
            self.take_steps(self.rng.randint(1, 8))
            self.indices.pop()
        self.depth -= 1
        self.tiles, self.accumulators = tiles, accumulators
        self.lanes = min(lanes, self.lanes or lanes) if passes else lanes
        if not passes:
            del self.outputs[kept:]
            for psum, before in zip(accumulators, states, strict=True):
                psum.state[...] = before

    def step_gather_rows(self):
        rng, count = self.rng, self.rng.randint(1, 5)
        index = nl.ndarray((count, 1), nl.int32)
        for row, value in enumerate(rng.sample([-1, 128, *range(0, 128, 9)], count)):
            nisa.dma_copy(index[row], nl.full((1, 1), value, nl.int32))
        rows = self.scratch.vector_select(0, index)[:, nl.ds(rng.randint(0, 72), 24)]
        tile = self.view((rng.randint(0, 100), count), 24, reads=False)
        dst, src = (rows, tile) if self.flip() else (tile, rows)
        if self.flip() and not tile.is_indirect():
            nisa.dma_compute(dst, [dst, src], nl.add, oob_mode=nisa.oob_mode.skip)
        else:
            nisa.dma_copy(dst, src, oob_mode=nisa.oob_mode.skip)

    def finish(self):
        for tile in (*self.tiles, self.ballast, self.scratch):
            self.keep(tile)
        while self.accumulators:
            self.drain()
        return tuple(self.outputs)

    def keep(self, tile):
        nisa.dma_copy(self.output_like(tile), tile)

    def output_like(self, tile):
        """This core's part of a new output."""
        self.outputs.append(nl.ndarray((self.cores, *tile.shape), tile.dtype, nl.shared_hbm))
        return self.outputs[-1][self.core]

    def view(self, band, elements, tile=None, *, reads=True):
        """`elements` of each partition of a band, in one of many orders."""
        rng, tile = self.rng, self.rng.choice(self.tiles) if tile is None else tile
        rows = tile[nl.ds(*band)]
        if rng.random() < 0.1 and elements < WIDTH:
            return self.moved(rows, elements)
        style = rng.randrange(5) if elements == 24 else rng.randrange(2)
        if style == 0:
            return rows[:, nl.ds(rng.randint(0, WIDTH - elements), elements)]
        if style == 1:
            return rows[:, :: rng.choice([-1, 1]) * min(2, WIDTH // elements)][:, :elements]
        if style == 2:
            return rows.reshape_dim(1, (8, 12))[:, 1:5, 3:9].permute((0, 2, 1))
        if style == 3 and reads:
            return rows[:, 5:11].expand_dim(1).broadcast(1, 4)
        return rows.reshape_dim(1, (2, 2, 2, 12))[..., :3].permute((0, 4, 2, 3, 1))

    def moved(self, rows, elements):
        """`elements` columns at a place that is known only at run time."""
        rng, first = self.rng, self.rng.randint(0, 30)
        if self.flip():
            count = self.count(rng.randint(0, WIDTH - elements))
            return rows.ap([[WIDTH, len(rows)], [1, elements]], scalar_offset=count, indirect_dim=1)
        step = rng.choice([1, 1, -1, 2])
        part = rows[:, first:][:, :: step if WIDTH - first >= step * (elements + 8) else 1]
        if self.flip():
            part = part[:, nl.ds(self.count(rng.randint(0, 4)), elements + 4)]
        is_index = self.indices and self.flip()
        count = rng.choice(self.indices) if is_index else self.count(rng.randint(0, 4))
        return part[:, nl.ds(count, elements)]

    def count(self, value):
        """A register or a tile that will hold `value`."""
        return nisa.register_alloc(value) if self.flip() else nl.full((1, 1), value, nl.int32)

    def operands(self, count):
        """A destination and `count` sources of one shape."""
        band, elements = self.rng.choice(BANDS), self.rng.choice([1, 7, 24, 24, 24, WIDTH])
        dst = self.view(band, elements, reads=False)
        return dst, *(self.view(band, elements) for _ in range(count))

    def scalar(self, dst):
        columns = [tile for tile in self.tiles if tile.dtype == nl.float32]
        if not columns or self.rng.random() < 0.4:
            return self.rng.choice([0.5, -2.0, 3])
        return self.view((0, dst.shape[0]), 1, self.rng.choice(columns))

    def flip(self):
        return self.rng.random() < 0.5

    def step_new_tile(self):
        if len(self.tiles) == LIVE_TILES:
            self.keep(self.tiles.pop(self.rng.randrange(LIVE_TILES)))
        dtype = self.rng.choice([*FLOATS, nl.float32, nl.int32])
        self.tiles.append(nl.load(self.rng.choice([self.source, self.scratch]), dtype))

    def step_dma(self):
        rng = self.rng
        band = rng.randint(0, 100), rng.randint(1, 28)
        hbm = self.scratch[nl.ds(rng.randint(0, 100), band[1]), nl.ds(rng.randint(0, 72), 24)]
        tile, other = self.view(band, 24, reads=False), self.view((3, band[1]), 24)
        modes = [nisa.dge_mode.unknown, nisa.dge_mode.none, nisa.dge_mode.swdge]
        pair = rng.choice([(hbm, tile), (tile, hbm), (tile, other)])
        is_dynamic = any(side.is_indirect() for side in pair)
        nisa.dma_copy(*pair, dge_mode=rng.choice(modes[:: 1 + is_dynamic]))

    def step_dma_transpose(self):
        if self.generation < 3:
            return
        rng, tile = self.rng, self.rng.choice(self.tiles)
        rows, columns = rng.choice([1, 7, 16, 32]), rng.choice([1, 7, 32])
        src = tile[nl.ds(rng.randint(0, 96), rows), nl.ds(rng.randint(0, 64), columns)]
        if tile.dtype in FLOATS[1:] and self.flip():
            rows, index = 16, nl.ndarray((16, 1), nl.uint32)
            nisa.iota(index, [[0, 1]], rng.randint(0, 50), rng.randint(0, 5))
            nl.store(table := nl.ndarray(tile.shape, tile.dtype, nl.private_hbm), tile)
            src = table.vector_select(0, index)[:, :columns]
        elif tile.dtype == nl.float32 and self.flip():
            src = self.scratch[nl.ds(rng.randint(0, 96), rows), :columns]
        nisa.dma_transpose(tile[:columns, nl.ds(rng.randint(0, 64), rows)], src)

    def step_copy(self):
        engine = self.rng.choice([nisa.unknown_engine, nisa.gpsimd_engine])
        nisa.tensor_copy(*self.operands(1), engine=engine)

    def step_memset(self):
        engine = self.rng.choice([nisa.vector_engine, nisa.gpsimd_engine])
        nisa.memset(*self.operands(0), self.rng.randint(-3, 3), engine=engine)

    def step_tensor_tensor(self):
        nisa.tensor_tensor(*self.operands(2), self.rng.choice(BINARY))

    def step_tensor_scalar(self):
        dst, data = self.operands(1)
        stages = [(self.rng.choice(BINARY), self.scalar(dst), self.flip()) for _ in range(2)]
        nisa.tensor_scalar(dst, data, *stages[0], *stages[1] * self.flip())

    def step_broadcast(self):
        band, tile = self.rng.choice([(0, 128), (0, 20)]), self.rng.choice(self.tiles)
        wide = nl.broadcast_to(tile[:1, nl.ds(self.rng.randint(0, 72), 24)], (band[1], 24))
        dst, data = self.view(band, 24, reads=False), self.view(band, 24)
        nisa.tensor_tensor(dst, data, wide, self.rng.choice(BINARY))

    def step_reciprocal(self):
        nisa.reciprocal(*self.operands(1))

    def step_scan(self):
        dst, data0, data1 = self.operands(2)
        ops = self.rng.choices(BINARY[:5], k=2)
        nisa.tensor_tensor_scan(dst, data0, data1, self.scalar(dst), *ops, self.flip(), self.flip())

    def step_reduce(self):
        band = self.rng.choice(BANDS)
        data = self.view(band, 24)
        axes = range(self.rng.randrange(1, data.ndim), data.ndim)
        dst = self.view(band, int(np.prod(data.shape[1 : axes[0]])), reads=False)
        nisa.tensor_reduce(dst, self.rng.choice(BINARY[:5]), data, list(axes), negate=self.flip())

    def step_activation(self):
        dst, data = self.operands(1)
        bias = self.scalar(dst)
        bias = None if self.generation == 2 and not isinstance(bias, nl.ndarray) else bias
        arguments = dst, self.rng.choice(FUNCTIONS), data, bias, self.scalar(dst)
        if self.flip():
            nisa.activation(*arguments)
            return
        total = nl.ndarray((dst.shape[0], 1), nl.float32)
        nisa.activation(*arguments, nl.add, reduce_cmd=nisa.reduce_cmd.reset_reduce)
        self.step_tensor_tensor()
        nisa.activation(*arguments, nl.add, total, nisa.reduce_cmd.reduce)
        self.keep(total)

    def step_fold(self):
        """One more link of whatever chain the Vector engine's accumulator holds."""
        band, commands = self.rng.choice(BANDS), nisa.reduce_cmd
        floats = [tile for tile in self.tiles if tile.dtype != nl.int32]
        if not floats:
            return
        dst, data = (self.view(band, 24, self.rng.choice(floats), reads=r) for r in (False, True))
        options = [commands.reset_reduce, commands.load_reduce]
        command = self.rng.choice(options + [commands.reduce] * 4 * (band[1] <= self.lanes))
        seed = self.scalar(dst) if command is commands.load_reduce else None
        op0, op1 = self.rng.choice(BINARY), self.rng.choice([nl.add, nl.maximum])
        self.lanes = band[1]
        if self.generation > 3 and self.flip():
            total = nl.ndarray((band[1], 1), nl.float32)
            nisa.exponential(
                dst, data, self.scalar(dst), total, command, 0.0 if seed is None else seed
            )
            self.keep(total)
            return
        if command is not commands.load_reduce and self.flip():
            self.select(band, dst, data, command)
            return
        if self.flip():
            nisa.tensor_scalar_cumulative(dst, data, op0, op1, self.scalar(dst), seed, command)
            return
        total, operand = nl.ndarray((band[1], 1), nl.float32), self.scalar(dst)
        nisa.tensor_scalar_reduce(dst, data, op0, operand, op1, total, False, command, seed)
        self.keep(total)

    def select(self, band, dst, data, command):
        total = nl.ndarray((band[1], 1), nl.float32) if command and self.flip() else None
        if self.generation > 2 and self.flip():
            low, high = (nl.full((band[1], 1), n, nl.float32) for n in (5, 20))
            nisa.range_select(dst, data, nl.greater, nl.less_equal, low, high, command, total)
        else:
            predicate, other = self.predicate(band, 24), self.scalar(dst)
            nisa.select_reduce(dst, predicate, data, other, total, command, nl.maximum, self.flip())
        if total is not None:
            self.keep(total)

    def predicate(self, band, elements):
        signs = nl.ndarray((128, WIDTH), nl.uint8)
        nisa.tensor_scalar(signs, self.rng.choice(self.tiles), nl.greater, 0.0)
        return self.view(band, elements, signs)

    def step_copy_predicated(self):
        band, tile = self.rng.choice(BANDS), self.rng.choice(self.tiles)
        dst, src = self.view(band, 24, tile, reads=False), self.view(band, 24, tile)
        predicate = self.predicate(band, 24)
        nisa.tensor_copy_predicated(dst, src if self.flip() else 3, predicate, self.flip())

    def step_ramp(self):
        dst, data = self.operands(1)
        pattern = [[self.rng.randint(-2, 2), count] for count in dst.shape[1:]]
        if self.flip():
            nisa.iota(dst, pattern, -3, 1)
        else:
            nisa.affine_select(dst, pattern, -1, data, 2.0, self.rng.choice([nl.less, nl.greater]))

    def step_scalar_tensor_tensor(self):
        dst, data, other = self.operands(2)
        op0, op1 = self.rng.choices(BINARY, k=2)
        nisa.scalar_tensor_tensor(dst, data, op0, self.scalar(dst), op1, other, self.flip())

    def step_search(self):
        band = self.rng.choice(BANDS)
        top, dst = self.view(band, 8, reads=False), self.view(band, 24, reads=False)
        found, data = nl.ndarray((band[1], 8), nl.uint32), self.view(band, 24)
        nisa.max8(top, data)
        if self.flip():
            nisa.nc_find_index8(found, data, top)
        else:
            nisa.nc_match_replace8(dst, data, top, -2.0, found)
        table = self.rng.choice(self.tiles)
        nisa.nc_n_gather(self.view(band, 8, table, reads=False), self.view(band, 24, table), found)
        self.keep(found)

    def step_local_gather(self):
        band, tile = self.rng.choice(BANDS[:4]), self.rng.choice(self.tiles)
        nisa.iota(index := nl.ndarray((band[1], 1), nl.uint16), [[0, 1]], 0, 1)
        dst, src = self.view(band, 24, tile, reads=False), self.view(band, 24, tile)
        nisa.local_gather(dst, src, index, 2, 12)

    def step_nonzero(self):
        if self.generation < 3:
            return
        band, out = self.rng.choice(BANDS), nl.load(self.source, nl.int32)
        data = self.as_dtype(self.rng.choice(self.tiles), nl.float32)
        nisa.nonzero_with_count(self.view(band, 24, out, reads=False), self.view(band, 23, data))
        self.keep(out)

    def step_statistics(self):
        band = self.rng.choice(BANDS)
        nisa.bn_stats(stats := nl.ndarray((band[1], 6), nl.float32), self.view(band, 24))
        nisa.bn_aggr(self.view(band, 2, reads=False), stats)
        fold = self.rng.choice([nl.add, nl.average, nl.maximum])
        nisa.tensor_partition_reduce(self.view((0, 1), 24, reads=False), fold, self.view(band, 24))

    def step_random(self):
        band, tile = self.rng.choice(BANDS), self.rng.choice(self.tiles)
        dst = self.view(band, 24, tile, reads=False)
        engines = [nisa.vector_engine, nisa.gpsimd_engine][: self.generation - 1]
        if tile.dtype == nl.int32:
            nisa.rng(dst, self.rng.choice(engines))
        elif self.generation > 3 and self.flip():
            nisa.rand2(dst, self.scalar(dst), 4.0)
        else:
            nisa.dropout(dst, self.view(band, 24, tile), 0.5)

    def step_seed(self):
        if self.generation < 3 or self.flip():
            nisa.set_rng_seed(nl.full((1, 1), self.rng.randrange(9), nl.int32))
            return
        nisa.rand_get_state(state := nl.ndarray((64, 6), nl.uint32))
        nisa.rand_set_state(state[32:, ::-1])
        self.keep(state)

    def step_activate2(self):
        if self.generation < 4:
            return
        dst, data = self.operands(1)
        stages = self.scalar(dst), self.scalar(dst), nl.multiply, nl.subtract
        nisa.activate2(dst, self.rng.choice(FUNCTIONS), data, *stages, reverse1=self.flip())

    def step_topk(self):
        band, values = self.rng.choice(BANDS[:4]), nl.load(self.source, nl.bfloat16)
        found = nl.zeros((band[1], 24), nl.uint32)
        nisa.topk(self.view(band, 24, values, reads=False), found, self.view(band, 7, values), 100)
        self.keep(values)
        self.keep(found)

    def step_sequence_bounds(self):
        if self.generation > 2:
            ids = nl.load(self.source, nl.int32)
            nisa.sequence_bounds(
                self.view((0, 1), 24, ids, reads=False), self.view((32, 1), 12, ids)
            )
            self.keep(ids)

    def step_gather(self):
        if self.generation < 4:
            return
        band = self.rng.choice(BANDS[:4])
        order = self.rng.sample(range(WIDTH), 2)
        index = nl.ndarray((band[1], 2), self.rng.choice([nl.uint32, nl.int16]))
        for column, value in enumerate(order):
            nisa.memset(index[:, column], value)
        picked = self.rng.choice(self.tiles)[nl.ds(*band)].indirect(index, 24)
        other = self.view(band, 24, reads=False)
        nisa.tensor_copy(*((picked, other) if self.flip() else (other, picked)))

    def step_shuffle(self):
        tile = self.rng.choice(self.tiles)
        dst = self.view((0, self.rng.choice([5, 32, 40, 128])), 24, tile, reads=False)
        src = self.view((0, self.rng.choice([1, 32, 64, 128])), 24, tile)
        nisa.nc_stream_shuffle(dst, src, self.rng.choices([*range(32), *[255] * 8], k=32))

    def step_transpose(self):
        rng, tile = self.rng, self.rng.choice(self.tiles)
        rows, columns = rng.choice([1, 7, 24, 32]), rng.choice([1, 7, 24, 32])
        data = self.view((rng.choice([0, 32, 64]), rows), columns, tile)
        dst = self.view((rng.choice([0, 32, 96]), columns), rows, tile, reads=False)
        if self.flip() or tile.dtype == nl.int32:
            nisa.nc_transpose(dst, data)
            return
        psum = nl.ndarray(
            (columns, rows), tile.dtype if self.generation > 2 else nl.float32, nl.psum
        )
        nisa.nc_transpose(psum, data, engine=nisa.tensor_engine)
        nisa.tensor_copy(dst, psum)

    def step_matmul(self):
        """One more product into some region of a one-bank tile, so that groups interleave."""
        rng = self.rng
        if not self.accumulators or rng.random() < 0.1 * self.banks:
            if len(self.accumulators) == self.banks:
                self.drain()
            address = rng.choice([None, None, (0, 2048 * rng.randrange(2))])
            if self.depth or any(psum.address == address for psum in self.accumulators):
                address = None
            psum = nl.ndarray((128, 64), nl.float32, nl.psum, address=address)
            self.accumulators.append(_Psum(psum, np.full((128, 64), _UNWRITTEN), address))
            if rng.random() < 0.5:
                nisa.memset(psum, rng.choice([0, 100]))
                self.accumulators[-1].state[...] = _PRESET
        dst, state, start = self.psum_region(may_wander=True)
        rows, least = len(dst), _PRESET if self.generation > 3 else _SUMMED
        modes = [None, None, False, *[True] * bool((state >= least).all())]
        dtype, band = rng.choice(FLOATS), rng.choice(BANDS)
        if self.generation > 3 and (start, rows) == (0, 24) and self.flip():
            depth = rng.choice([32, 64, 128])
            data, scales = zip(self.quantized(depth), self.quantized(depth), strict=True)
            nisa.nc_matmul_mx(dst, *data, *scales, accumulate=rng.choice(modes))
        else:
            left, right = (self.as_dtype(rng.choice(self.tiles), dtype) for _ in range(2))
            stationary, moving = self.view(band, rows, left), self.view(band, 24, right)
            nisa.nc_matmul(dst, stationary, moving, accumulate=rng.choice(modes))
        state[...] = _SUMMED
        if rng.random() < 0.3:
            nisa.tensor_copy(self.view((0, rows), 24, reads=False), dst)

    def psum_region(self, *, may_wander=False):
        """24 columns of an accumulator, what they hold, and their first partition."""
        rng, (psum, state, _) = self.rng, self.rng.choice(self.accumulators)
        start, rows = rng.choice([(0, 24), (0, 24), (0, 7), (32, 24), (0, WIDTH), (64, 24)])
        first, band = rng.choice([0, 0, 12, 24, 40]), slice(start, start + rows)
        if self.banks > 2:  # a tile that is written at a dynamic offset cannot be spilled
            return psum[band, first : first + 24], state[band, first : first + 24], start
        if may_wander and self.indices and first < 40 and rng.random() < 0.2:
            reached = state[band, first : first + 26].copy()  # each iteration covers another part
            return psum[band, first:][:, nl.ds(self.indices[-1], 24)], reached, start
        column = self.count(first) if rng.random() < 0.2 else first
        return psum[band][:, nl.ds(column, 24)], state[band, first : first + 24], start

    def step_preset(self):
        """Another engine writes into PSUM."""
        if not self.accumulators:
            return
        dst, state, start = self.psum_region()
        if self.flip():
            nisa.memset(dst, self.rng.choice([0, 0, 7]))
        else:
            nisa.activation(dst, nl.relu, self.view((start, len(dst)), 24))
        np.maximum(state, _PRESET, out=state)

    def step_read_psum(self):
        if not self.accumulators:
            return
        src, state, _ = self.psum_region()
        if state.all():
            nisa.tensor_copy(self.view((0, len(src)), 24, reads=False), src)

    def quantized(self, depth):
        """24 containers in each of `depth` partitions, and their scales."""
        src = self.as_dtype(self.rng.choice(self.tiles), self.rng.choice(FLOATS[1:]))
        data = nl.ndarray((depth, 24), self.rng.choice([nl.float8_e4m3fn_x4, nl.float8_e5m2_x4]))
        nisa.quantize_mx(data, src[:depth], scales := nl.ndarray((depth, 24), nl.uint8))
        return data, scales

    def as_dtype(self, tile, dtype):
        return tile if tile.dtype == dtype else nl.copy(tile, dtype)

    def drain(self):
        """Keep every cell of the oldest accumulator that has been written."""
        psum, state, _ = self.accumulators.pop(0)
        cells, written = nl.copy(psum), state != _UNWRITTEN
        edges = [0, 7, 24, 32, 56, 64, 88, WIDTH]
        nisa.dma_copy(
            out := self.output_like(psum), nl.zeros(psum.shape, nl.float32, nl.private_hbm)
        )
        for top, bottom in pairwise(edges):
            runs = np.flatnonzero(np.diff(written[top], prepend=False, append=False))
            for left, right in runs.reshape(-1, 2):
                nl.store(out[top:bottom, left:right], cells[top:bottom, left:right])
