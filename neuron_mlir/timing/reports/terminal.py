"""The summary as tables. Cells are `Text`, so that a user's brackets are never read as markup."""

from collections.abc import Sequence
from io import StringIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from neuron_mlir.timing.reports import words
from neuron_mlir.timing.reports.words import show_share, show_time
from neuron_mlir.timing.summary import Line, Summary
from neuron_mlir.timing.timeline import Timeline

_BAR_WIDTH, _PLAIN_WIDTH = 20, 100
_MOST_LINES, _SMALLEST_SHARE = 8, 0.005


def as_plain_text(tables: RenderableType) -> str:
    console = Console(file=(text := StringIO()), width=_PLAIN_WIDTH, color_system=None)
    console.print(tables)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def as_tables(timeline: Timeline, summary: Summary) -> Group:
    image, duration = timeline.image, summary.duration
    heading = Text.assemble(
        (f"{image.interface.name} on {image.arch}: about {show_time(duration)}", "bold"),
        f", plus {show_time(summary.launch)} to launch",
    )
    parts: list[RenderableType] = [heading]
    for limiter, time in summary.limiters[:1]:
        share = f", {show_share(time, duration)} of the critical path. {summary.advice}"
        parts.append(Text.assemble("Bottleneck: ", (limiter.label, "bold"), share))
    for number, core in enumerate(summary.cores):
        rates = words.rates(core, duration)
        rows = [
            (show_share(time, duration), _bar(time / (duration or 1)), name, rates.get(name, ""))
            for name, time in core.busy.items()
        ]
        parts += _section(f"Busy, core {number}" if len(summary.cores) > 1 else "Busy", rows, 1)
    least = _SMALLEST_SHARE * duration
    limiters = [
        (show_share(time, duration), show_time(time), limiter.label)
        for limiter, time in summary.limiters
        if time >= least
    ]

    def row(line: Line, *more: str) -> tuple[str, ...]:
        at, time, name = line
        figures = show_share(time, duration), show_time(time)
        return *figures, *more, words.show_line(at), words.code_of(at) or name

    lines = [row(line) for line in summary.lines[:_MOST_LINES] if line.time >= least]
    work = [row(line, label) for label, line in words.busiest_lines(summary)]
    stalls = [
        (
            show_share(stall.total, duration),
            show_time(stall.total),
            "\n".join([f"{words.show_idling(timeline, stall)}:", *words.explain(timeline, stall)]),
        )
        for stall in summary.stalls
    ]
    parts += _section("Critical path, by cause", limiters, 2)
    parts += _section("Critical path, by line", lines, 2)
    modules = [(show_share(t, duration), show_time(t), name) for name, t in summary.modules.items()]
    parts += _section("Critical path, by module", modules[:_MOST_LINES], 2)
    parts += _section("Work of each engine, by line", work, 2)
    parts += _section("Longest stalls", stalls, 2)
    return Group(*parts, Text(f"\n{words.CAVEAT} {words.guess_note(summary)}".rstrip(), "dim"))


def _bar(share: float) -> str:
    return ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")


def _section(title: str, rows: Sequence[Sequence[str]], numbers: int) -> list[RenderableType]:
    """A table whose first columns hold numbers, and whose last takes the room that is left."""
    if not rows:
        return []
    columns = [
        Column(
            justify="right" if n < numbers else "left",
            no_wrap=n < len(rows[0]) - 1,
            overflow="fold",
        )
        for n in range(len(rows[0]))
    ]
    columns[0].min_width = len("100.0%")
    table = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        table.add_row(*map(Text, row))
    return [Text(f"\n{title}", "bold"), Padding(table, (0, 0, 0, 2), expand=False)]
