"""The files that the options of `neuron-run` name, of which no output may replace another."""

import argparse
import os
import sys
import weakref
from typing import Any

from neuron_mlir.driver.options import for_rank
from neuron_mlir.files import FileUses


def declare_files(files: FileUses, args: argparse.Namespace, *, is_script: bool) -> None:
    """Dumps and later reports are named as the run goes, and declare themselves then."""
    ranks = range(1 if is_script else _size_of_job(args))
    inputs = [("neuron-run", args.file), *(("-i", name) for name in args.input)]
    for reader, name in (*inputs, ("--expect", args.expect)):
        for path in {name, *(for_rank(name, rank) for rank in ranks)} if name else ():
            files.reads(path, reader)
    for rank in ranks if args.output else ():
        files.writes(for_rank(args.output, rank), "-o")
    for writer, path in (("--trace", args.trace), ("--report", args.report)):
        if path:
            files.writes(path, writer)
    if is_script and (args.dump or args.trace or args.report):
        _follow_reads(files)


def _size_of_job(args: argparse.Namespace) -> int:
    if args.ranks is None and not args.mpi:
        return 1
    from neuron_mlir.driver.ranks import world_of

    return world_of(args.ranks).size


def _follow_reads(files: FileUses) -> None:
    """A script's inputs show only as it opens them."""
    held = weakref.ref(files)  # a hook cannot be removed

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and (files := held()):
            path, _, flags = details
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
                files.reads(os.fsdecode(path), "the script")

    sys.addaudithook(hook)
