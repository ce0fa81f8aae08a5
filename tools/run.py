"""neuron-run: run an NKI script, IR of any level, or a saved program."""

import argparse
import runpy
import sys
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import neuron_mlir
from neuron_mlir.arch import exporting_target, get_target, overriding_target
from neuron_mlir.diagnostics import Error, KernelWarning
from neuron_mlir.driver.options import RunOptions, for_rank, using_options
from neuron_mlir.files import read_bytes
from neuron_mlir.sources import SourceLine
from neuron_mlir.tools.file_options import declare_files
from neuron_mlir.tools.profiling import Profiler, add_profiling_options
from neuron_mlir.tools.rank_options import (
    add_rank_options,
    check_rank_options,
    under_mpi,
    with_rank_options,
)
from neuron_mlir.tools.reporting import add_reporting_options, run_command
from neuron_mlir.tools.script_arguments import Arguments, flags_among
from neuron_mlir.wire.neff.package import is_neff

_PROGRAM_SUFFIXES = (".mlir", ".nprog")


def _parser(*, for_script: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="neuron-run",
        usage="%(prog)s [options] SCRIPT.py [ARGS ...]\n"
        "       %(prog)s [options] FILE.{mlir,nprog,neff} [-i IN.npy ...] [-o OUT.npz]",
        description=__doc__.partition(": ")[2],
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", help="a script runs as with python, and `import nki` gives neuron-mlir's")
    if for_script:
        add("args", nargs=argparse.REMAINDER, help="the script's own arguments")
    add("--arch", help="the chip: trn1, trn2 or trn3 (the default)")
    add("--schedule", type=int, metavar="SEED", help="interleave engines and DMA at random")
    add(
        "--check",
        action=argparse.BooleanOptionalAction,
        help="make races and uses of unwritten data errors, not warnings; or skip the checks",
    )
    add("--optimize", action="store_true", help="remove and fuse the kernel's own instructions")
    add("--chip-rounding", action="store_true", help="round matmuls and a NEFF's tables as a chip")
    add("--dump", type=Path, metavar="DIR", help="write the IR after each level, and the .nprog")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--level", choices=["nki", "isa"], help="nki: use the reference executor, not the bundles")
    add("--check-lowering", action="store_true", help="run both ways and compare the results")
    add = parser.add_argument_group("for IR and programs").add_argument
    add("-i", "--input", action="append", default=[], metavar="FILE", help="an argument, in order")
    add("-o", "--output", metavar="FILE", help="save the results (default: print them)")
    add("--expect", metavar="FILE", help="compare the results with this .npz or .npy")
    add("--rtol", type=float, help="relative tolerance for --expect (default: by dtype)")
    add("--atol", type=float, help="absolute tolerance for --expect (default: by dtype)")
    add_profiling_options(parser)
    add_rank_options(parser)
    add_reporting_options(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser(for_script=True)
    args = parser.parse_args(argv)
    is_script = Path(args.file).suffix.lower() not in _PROGRAM_SUFFIXES and not is_neff(args.file)
    if not is_script:
        args = _parser(for_script=False).parse_args(argv)
    elif args.input or args.output or args.expect:
        parser.error("-i, -o and --expect are for .mlir, .nprog and .neff files")

    if args.check and args.level == "nki":
        parser.error("--check watches the bundles, so it cannot go with --level nki")
    profiler = Profiler(parser, args, is_script=is_script)
    check_rank_options(parser, args, is_script=is_script)

    def command() -> int:
        options = RunOptions(
            args.level == "nki",
            args.check_lowering,
            args.schedule,
            args.dump,
            args.check,
            profiler,
            args.optimize,
        )
        arch = get_target(args.arch) if args.arch else None
        with (
            using_options(with_rank_options(options, args)),
            overriding_target(arch),
            _rounding_as_chip() if args.chip_rounding else nullcontext(),
            exporting_target(arch) if arch else nullcontext(),
        ):
            declare_files(options.files, args, is_script=is_script)
            return profiler.run(
                partial(_run_script, args.file, args.args, parser)
                if is_script
                else partial(_run_program, args)
            )

    run = partial(under_mpi, command) if args.mpi else command
    return run_command(parser.prog, run, as_json=args.format == "json", filters=args.filters)


def _rounding_as_chip() -> AbstractContextManager[None]:
    from neuron_mlir.numerics import chip_rounding  # and NumPy, which --help does not need

    return chip_rounding.requesting(True)


def _run_script(file: str, arguments: Sequence[str], parser: argparse.ArgumentParser) -> int:
    read_bytes(file)
    if not Path(file).is_file():  # Python would read it again, and find nothing
        raise Error("a script must be a file, not a pipe", "usage", (SourceLine(file),))
    neuron_mlir.install_nki()
    flags, argv = flags_among(arguments, parser), Arguments([file, *arguments])
    sys.argv = argv if flags else [file, *arguments]
    sys.path[0] = str(Path(file).resolve().parent)
    try:
        runpy.run_path(file, run_name="__main__")
    except (Error, KernelWarning, BrokenPipeError, MemoryError):
        raise
    except Exception as failure:  # the script's own: print what python would, without our frames
        frames = failure.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        if frames is None and isinstance(failure, SyntaxError):  # the script never started
            raise Error(failure.msg, "syntax", (SourceLine(file, failure.lineno or 0),)) from None
        traceback.print_exception(type(failure), failure, frames)
        return 1
    finally:
        if flags and not argv.is_read:
            sys.stdout.flush()
            problem = f"{', '.join(flags)} went to the script, which never read its arguments"
            print(f"{parser.prog}: note: {problem}; put our flags before {file}", file=sys.stderr)
    return 0


def _run_program(args: argparse.Namespace) -> int:
    # Imported here so that --help and a script's start stay quick.
    from neuron_mlir.driver.output_comparison import check_expected
    from neuron_mlir.driver.program_files import run_file, run_file_on_ranks
    from neuron_mlir.numerics.arrays import save_arrays, show_array

    is_job = args.ranks is not None or args.mpi
    given = args.file, args.input, args.arch
    memories = run_file_on_ranks(*given, args.ranks) if is_job else {0: run_file(*given)}
    for rank, hbm in memories.items():
        lines = list(hbm.printed())
        if not (args.output or args.expect):
            lines += (line for pair in hbm.outputs().items() for line in show_array(*pair))
        prefix = f"[rank {rank}] " * is_job
        print("".join(f"{prefix}{line}\n" for line in lines), end="")
        if args.output:
            save_arrays(for_rank(args.output, rank), hbm.outputs())
    for rank, hbm in memories.items() if args.expect else ():
        count = check_expected(hbm, file := for_rank(args.expect, rank), args.rtol, args.atol)
        matches = "array matches" if count == 1 else "arrays match"
        print(f"{f'[rank {rank}] ' * is_job}{count} {matches} {file}")
    return 0
