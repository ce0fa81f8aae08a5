"""The wording that the reports share."""

from collections.abc import Iterator
from pathlib import PurePath

from neuron_mlir.sources import SourceLine, source_text
from neuron_mlir.timing.stalls import Link, Stall
from neuron_mlir.timing.summary import CoreSummary, Line, Summary
from neuron_mlir.timing.timeline import Timeline

CAVEAT = "A model built from published figures and traces, not a measurement."


def _scaled(value: float, units: tuple[str, ...], base: int = 1000) -> str:
    power = 0
    while value >= base - 0.5 and power < len(units) - 1:
        value, power = value / base, power + 1
    digits = 0 if value >= 99.95 or not power else 1 if value >= 9.995 else 2
    return f"{value:.{digits}f} {units[power]}"


def show_time(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def show_bytes(count: float) -> str:
    return _scaled(count, ("B", "KiB", "MiB", "GiB", "TiB"), 1024)


def show_share(part: float, whole: float) -> str:
    return f"{part / (whole or 1):.1%}"


def show_line(where: SourceLine | None) -> str:
    return str(where._replace(file=PurePath(where.file).name)) if where else "no source"


def code_of(where: SourceLine | None) -> str:
    return " ".join(map(str.strip, source_text(where).splitlines())) if where else ""


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tensor_rate(core: CoreSummary, duration: float) -> str:
    work, count, share = core.tensor
    rate = _scaled(work / duration * 1e3, ("MFLOPS", "GFLOPS", "TFLOPS")) if count else ""
    return rate and f"{rate}, {share:.1%} of peak, in {_counted(count, 'matmul')}"


def dma_rate(core: CoreSummary, duration: float) -> str:
    work, count, share = core.dma
    rate = _scaled(work / duration * 1e3, ("MB/s", "GB/s")) if count else ""
    moved = f"{show_bytes(work)} in {_counted(count, 'transfer')}"
    return rate and f"{rate}, {share:.1%} of peak; {moved}"


def rates(core: CoreSummary, duration: float) -> dict[str, str]:
    return {"Tensor": tensor_rate(core, duration), "DMA": dma_rate(core, duration)}


def busiest_lines(summary: Summary) -> Iterator[tuple[str, Line]]:
    """For each engine, the few lines that give it the most work."""
    for number, core in enumerate(summary.cores):
        for name, lines in core.lines.items():
            label = f"{name}, core {number}" if len(summary.cores) > 1 else name
            yield from ((label, line) for line in lines[:3] if line.time >= 0.02 * summary.duration)


def show_idling(timeline: Timeline, stall: Stall) -> str:
    core = f" of core {stall.track.core}" if len(timeline.image.cores) > 1 else ""
    often = f"{stall.times:,} times, for at most {show_time(stall.longest)}"
    return f"{stall.track.name}{core} is idle {'once' if stall.times == 1 else often}"


def explain(timeline: Timeline, stall: Stall) -> list[str]:
    """A sentence for each link of the stall. A file is named only where it changes."""
    files = [""]

    def span(number: int) -> str:
        name, where = timeline.cost[number].name, timeline.line(number)
        if where is None:
            return name
        files.append(where.file)
        return f"{name} at {f'line {where.line}' if files[-2] == where.file else show_line(where)}"

    def sentence(link: Link) -> str:
        reason = link.reason and f", {link.reason}"
        return f"{span(link.waiter)} waits for {span(link.awaited)}{reason}"

    first, *rest = map(sentence, stall.links)
    return [first, *(f"because {text}" for text in rest)]


def guess_note(summary: Summary) -> str:
    share = sum(summary.guesses.values()) / (summary.duration or 1)
    if share < 0.01:
        return ""
    names = ", ".join(sorted(summary.guesses))
    return f"{share:.0%} of the time is in instructions whose speed is not published: {names}."
