"""Count the bundles of every NEFF in a folder: `python benchmarks/neff_census.py FOLDER`.

For each opcode it gives the bundles, the files, and how many of them the validators refuse. With
`--round-trip`, each file also goes to `isa` IR and back, which must give the same bytes.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import neuron_mlir
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.passes.isa.lifting import read_neff
from neuron_mlir.wire.codec import bundles
from neuron_mlir.wire.container import read_image
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.rules.dma import transfer_violations
from neuron_mlir.wire.validation import Validator


def census(image: Image) -> tuple[Counter[str], Counter[str]]:
    seen, refused = Counter[str](), Counter[str]()
    for core in image.cores:
        for engine, data in core.streams.items():
            stream = list(bundles(data))
            validator = Validator(INSTRUCTION_SET, engine, image.arch.generation)
            for index, broken in enumerate(validator.stream_violations(stream)):
                name = f"{stream[index][0]:#04x} {INSTRUCTION_SET.opcode_at(stream, index)}"
                seen[name] += 1
                refused[name] += bool(broken)
        for queue in core.queues.values():
            for descriptor in (each for block in queue.transfers for each in block):
                seen["queued descriptors"] += 1
                refused["queued descriptors"] += any(transfer_violations(descriptor))
    return seen, refused


def survives_ir(path: Path, image: Image) -> bool:
    again = neuron_mlir.compile(read_neff(path))._image
    pairs = zip(image.cores, again.cores, strict=True)
    return all((old.streams, old.queues) == (new.streams, new.queues) for old, new in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--round-trip", action="store_true")
    options = parser.parse_args()
    seen, refused, files, failures = Counter[str](), Counter[str](), Counter[str](), 0
    for path in (paths := sorted(options.folder.rglob("*.neff"))):
        try:
            found, broken = census(image := read_image(path, INSTRUCTION_SET))
            seen, refused, files = seen + found, refused + broken, files + Counter(found.keys())
            if options.round_trip and not survives_ir(path, image):
                raise neuron_mlir.Error(f"{path} changes on its way through IR", "bad-program")
        except neuron_mlir.Error as error:
            print(error, file=sys.stderr)
            failures += 1
    print("| Opcode | Count | Files | Refused |\n|---|--:|--:|--:|")
    for name in sorted(seen):
        print(f"| {name} | {seen[name]:,} | {files[name]} | {refused[name]:,} |")
    print(f"\n{len(paths)} files, of which {failures} failed")
    return bool(failures or refused.total())


if __name__ == "__main__":
    sys.exit(main())
