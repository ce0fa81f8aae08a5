"""The cost of a DMA transfer. Each DMA engine moves the bytes of its own eight partitions."""

from collections import Counter
from functools import lru_cache
from math import ceil, prod

from neuron_mlir.arch import COMMON, Arch, EngineType
from neuron_mlir.timing.cost import WORD_BYTES, Cost, Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.wire.addresses import PEER_SBUF_VARIABLE, SBUF_VARIABLE
from neuron_mlir.wire.transfers import Side, Transfer

_SBUF, _ENGINES = COMMON.statebuf, COMMON.num_dma_engines
_PARTITIONS_PER_ENGINE = _SBUF.num_partitions // _ENGINES
_HBM = 1
_EVENLY = Counter(range(_ENGINES))
_NAMES = {
    (False, True): "load",
    (True, False): "store",
    (False, False): "copy to",
    (True, True): "copy within SBUF",
}
"""By whether the source and the destination are on the chip."""


def transfer_cost(
    transfer: Transfer, tensor: str, unit: Unit, engine: EngineType, arch: Arch
) -> Cost:
    """`tensor` names its side in HBM, if it has one."""
    src, dst = _unplaced(transfer.src), _unplaced(transfer.dst)
    return _cost(src, dst, bool(transfer.transpose), tensor, unit, engine, arch)


def followed_by(first: Cost, second: Cost) -> Cost:
    """Two descriptors of one transfer, which starts and lands once."""
    return first._replace(
        busy=first.busy + second.busy,
        lanes=first.lanes | second.lanes,
        work=first.work + second.work,
        ideal=first.ideal + second.ideal,
        hbm=first.hbm + second.hbm,
    )


def _unplaced(side: Side) -> Side:
    """Without the parts of its address that do not bear on time, so that many share one cost."""
    if side.variable in (SBUF_VARIABLE, PEER_SBUF_VARIABLE):
        first = side.offset - side.offset % _SBUF.partition_step
        return Side(SBUF_VARIABLE, first, *side[2:])
    return Side(_HBM, 0, *side[2:])


@lru_cache(4096)
def _cost(
    src: Side, dst: Side, transposes: bool, tensor: str, unit: Unit, engine: EngineType, arch: Arch
) -> Cost:
    speeds = SPEEDS[arch]
    on_chip = src.variable != _HBM, dst.variable != _HBM
    nbytes, runs = max(src.total_bytes, dst.total_bytes), max(prod(src.counts), prod(dst.counts))
    served = _served(dst if on_chip[1] else src) if any(on_chip) else _EVENLY
    share, lanes = max(served.values()) / served.total(), sum(1 << lane for lane in served)
    rate = speeds.dma_bytes_per_ns
    if transposes:
        rate *= speeds.sbuf_transpose_share if on_chip[0] else speeds.hbm_transpose_share
        runs = prod(src.counts)
    moving, stepping = share * nbytes / rate, share * runs * speeds.run_ns
    if not on_chip[1] and dst.run < speeds.burst_bytes:
        stepping = max(stepping, ceil(share * prod(dst.counts)) * speeds.short_write_ns)
    sharing = (on_chip == (True, False) and dst.run < WORD_BYTES) * (served.total() - 1)
    tail = speeds.landing_ns + sharing * speeds.shared_word_ns
    if unit is Unit.QUEUED_DMA:
        issue, lead = speeds.trigger_ns, speeds.queued_start_ns - speeds.trigger_ns
        pitch = speeds.queued_pitch_ns
        tail = tail if on_chip[0] else speeds.queued_load_landing_ns
    else:
        generator = speeds.generator(engine)
        issue, lead, pitch = generator.setup_ns + runs * generator.run_ns, speeds.direct_start_ns, 0
    name = f"{'transposing ' * transposes}{_NAMES[on_chip]} {tensor}".rstrip()
    cost = Cost(name, unit, issue, lead, moving + stepping, pitch, tail, lanes, nbytes)
    in_hbm = sum(side.total_bytes for side in (src, dst) if side.variable == _HBM)
    lost = stepping + sharing * speeds.shared_word_ns
    return cost._replace(
        ideal=nbytes / (_ENGINES * speeds.dma_bytes_per_ns),
        is_scattered=lost > max(moving, speeds.hardware_dge.setup_ns),
        hbm=in_hbm / speeds.hbm_bytes_per_ns,
    )


def _served(side: Side) -> Counter[int]:
    """How many of its partitions each DMA engine serves."""
    partitions = {side.offset // _SBUF.partition_step}
    for step, count in zip(side.steps, side.counts, strict=True):
        if stride := round(step / _SBUF.partition_step):
            moves = range(min(count, _SBUF.num_partitions))
            partitions = {
                (p + stride * n) % _SBUF.num_partitions for p in partitions for n in moves
            }
    return Counter(partition // _PARTITIONS_PER_ENGINE % _ENGINES for partition in partitions)
