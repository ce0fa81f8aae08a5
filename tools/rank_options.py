"""The options of `neuron-run` for jobs of several ranks."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from neuron_mlir.diagnostics import Error
from neuron_mlir.driver.options import RANK, RunOptions


def add_rank_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("collectives").add_argument
    add("--ranks", type=int, metavar="N", help=f"run N ranks; {RANK} in a file name is each one's")
    add("--mpi", action="store_true", help="run one rank in each process of mpiexec")
    add("--explain", action="store_true", help="print each collective's algorithm, and why")
    add("--algorithm", action="append", default=[], metavar="[OP=]NAME", help="force an algorithm")
    add(
        "--collectives",
        action="append",
        default=[],
        type=_setting,
        metavar="OPTION=N",
        help="set a threshold or the topology, such as ranks_per_node=2",
    )


def _setting(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    try:
        return name, int(value, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not OPTION=NUMBER") from None


def check_rank_options(
    parser: argparse.ArgumentParser, args: argparse.Namespace, *, is_script: bool
) -> None:
    is_job = args.ranks is not None or args.mpi
    if is_script and args.ranks is not None:
        parser.error("--ranks is for .mlir and .nprog files; a script calls simulate_ranks")
    if not (is_script or is_job) and (args.explain or args.algorithm or args.collectives):
        parser.error("--explain, --algorithm and --collectives need --ranks or --mpi")
    if is_job and args.output and RANK not in args.output:
        parser.error(f"each rank saves its own results, so -o needs a name such as out{RANK}.npz")


def with_rank_options(options: RunOptions, args: argparse.Namespace) -> RunOptions:
    choices = (text.partition("=") for text in args.algorithm)
    forced = [("algorithm", {first: name} if name else first) for first, _, name in choices]
    settings = (*args.collectives, *forced)
    return replace(options, mpi=args.mpi, explain=args.explain, collectives=settings)


def under_mpi(command: Callable[[], int]) -> int:
    """Run `command`. Of the processes that share an error, one reports it."""
    from neuron_mlir.collectives.mpi import mpi_world

    world = mpi_world()
    try:
        return command()
    except Error as error:
        if error is not world.echo:
            raise
        return 1
