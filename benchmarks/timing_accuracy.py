"""Estimates of the vendor's programs, beside the times in the profiler's traces of them.

    python benchmarks/timing_accuracy.py FOLDER

It pairs each .ntff file under the folder with the .neff of the same id. A trace's time runs from
the first to the last instruction that came from the program, so it leaves out the launch. The
format of a trace is from the crucible-notes wiki (GrigoryEvko).
"""

import statistics
import sys
from pathlib import Path

import numpy as np

import neuron_mlir
from neuron_mlir.wire.neff.messages import message_class

HEADER_BYTES, NEFF_ID = 128, slice(0xCC, 0xDC)
RECORD = np.dtype([("head", "<u4"), ("word", "<u4"), ("time", "<u8")])
CLOCKS = ("tensor", "scalar", "gpsimd", "vector", "sync")
"""In the order in which a trace numbers the engines."""


def numbers(**fields):
    return [(number, name, "uint64", False) for name, number in fields.items()]


Trace = message_class(
    {
        "Clock": numbers(origin=1, expected=2, actual=3),
        "Clocks": [
            (n, name, "Clock", False) for n, name in zip((1, 2, 4, 3, 5), CLOCKS, strict=True)
        ],
        "Code": numbers(engine=1, address=2),
        "Change": numbers(offset=1, count=2, is_removal=3),
        "Changes": [(2, "changes", "Change", True)],
        "Blob": numbers(kind=1, block=3, offset=5, size=6, core=7),
        "Core": [
            (4, "code", "Code", True),
            (5, "changes", "Changes", True),
            (6, "blobs", "Blob", True),
            (10, "clocks", "Clocks", False),
        ],
        "Graph": [(1, "cores", "Core", True)],
        "Node": [(4, "graph", "Graph", False)],
        "Trace": [
            (2, "id", "bytes", False),
            (4, "node", "Node", False),
            (16, "blobs", "Blob", True),
        ],
    },
    "Trace",
)


def read_trace(path):
    """The id of its program, and the seconds that the first core took."""
    data = path.read_bytes()
    end = HEADER_BYTES + int.from_bytes(data[1:8], "little")
    trace = Trace.FromString(data[HEADER_BYTES:end])
    core = trace.node.graph.cores[0]
    blob = (core.blobs or trace.blobs)[0]  # the first has the instructions
    records = np.frombuffer(data, RECORD, blob.size // RECORD.itemsize, end + blob.offset)
    kinds, first, picoseconds = records["head"] >> 24 & 31, int(records["time"].min()), []
    for code, changes in zip(core.code, core.changes, strict=True):
        own = records[kinds // 2 == 2 * (code.engine + 1)]  # its starts and its ends
        slots = (own["head"].astype(int) - code.address // 64) & 0xFFFFF
        inserted = [(c.offset // 64, c.count) for c in changes.changes if not c.is_removal]
        is_own = slots < inserted[-1][0]  # the last is the runtime's epilogue
        for start, count in inserted:
            is_own &= (slots < start) | (slots >= start + count)
        clock = getattr(core.clocks, CLOCKS[code.engine])
        ticks = own["time"][is_own].astype(np.int64) - (clock.origin or first)
        picoseconds += (ticks * clock.expected / clock.actual).tolist()
    return trace.id[:16], (max(picoseconds) - min(picoseconds)) * 1e-12


def main(folder):
    programs = {path.read_bytes()[NEFF_ID]: path for path in folder.rglob("*.neff")}
    errors = []
    print("| Program | Chip | Traced, us | Error |\n|---|---|--:|--:|")
    for id, seconds in map(read_trace, sorted(folder.rglob("*.ntff"))):
        if id in programs:
            program = neuron_mlir.load(programs[id])
            errors.append(error := program.estimate().seconds / seconds - 1)
            print(f"| {programs[id].stem} | {program.arch} | {1e6 * seconds:.1f} | {error:+.0%} |")
    if not errors:
        sys.exit(f"no trace under {folder} has its program there")
    median, worst = statistics.median(map(abs, errors)), max(map(abs, errors))
    print(f"\n{len(errors)} traces: median error {median:.0%}, worst {worst:.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__))
