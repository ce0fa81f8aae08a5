"""The table of docs/performance.md: each figure beside its baseline from the same run.

Run it with `make bench`, or `neuron-run benchmarks/speed/main.py [SECTION ...]`. The section
`million` takes longer than all the others together, so it runs only when it is named.
"""

import sys
import warnings

import compiling
import first_calls
import running
import starting
from measuring import HEADER

# The first four fork, and a fork starts with the memory and caches of this one.
SECTIONS = {
    section.__name__: section
    for section in (
        compiling.compile,
        compiling.million,
        first_calls.first,
        first_calls.calls,
        running.run,
        running.check,
        running.again,
        starting.start,
    )
}

if __name__ == "__main__":
    if not set(wanted := sys.argv[1:] or SECTIONS.keys() - {"million"}) <= set(SECTIONS):
        sys.exit(f"the sections are {', '.join(SECTIONS)}")
    warnings.filterwarnings("ignore", r".*\[large-program\]")
    print(HEADER)
    for name, section in SECTIONS.items():
        for row in section() if name in wanted else ():
            print(row, flush=True)
