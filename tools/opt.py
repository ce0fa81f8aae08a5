"""neuron-opt: `xdsl-opt` with our dialects and passes."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from io import BytesIO, StringIO
from pathlib import Path
from typing import IO, Protocol, runtime_checkable

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException
from xdsl.xdsl_opt_main import xDSLOptMain

from neuron_mlir import progress
from neuron_mlir.arch import get_target, overriding_target
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.kernels import set_arch, verify
from neuron_mlir.files import FileUses, read_bytes, write_bytes
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.sources import SourceLine
from neuron_mlir.tools.reporting import run_command
from neuron_mlir.wire.neff.package import is_neff


@runtime_checkable
class _RunsKernels(Protocol):
    """Importing the pass itself would load the whole machine at every start."""

    output: str | None

    def declare_files(self, files: FileUses, user: str) -> None: ...


class _HeldOutput(StringIO):
    """Keeps the output until the run has succeeded, so that a failure clobbers no file."""

    def close(self) -> None:
        pass


class NeuronOptMain(xDSLOptMain):
    """Errors name the source line, where `xdsl-opt` would print the module and a traceback."""

    def __init__(self, args: Sequence[str] | None = None) -> None:
        self._held = _HeldOutput()
        self._status: progress.Status | None = None  # none while it may be waiting for input
        try:
            super().__init__("Lower and transform Trainium kernels in MLIR form.", args)
        except ArgSpecParseError as reason:  # in -p or -t
            raise Error(str(reason).strip(), "usage") from None

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument("--arch", help="the chip, overriding the module's neuron.arch")

    def setup_pipeline(self) -> None:
        try:
            super().setup_pipeline()
        except ValueError as reason:
            raise Error(str(reason).strip(), "usage") from None
        self._require_files_apart()
        report = self.pipeline.callback
        verifies, self.args.disable_verify = not self.args.disable_verify, True  # we do it instead

        def callback(
            previous: ModulePass | None, module: ModuleOp, next: ModulePass | None
        ) -> None:
            if verifies:
                self._status = progress.Status("verifying")
                verify(module)
            self._status = progress.Status(next.name) if next else None
            if report:
                report(previous, module, next)

        self.pipeline = dataclasses.replace(self.pipeline, callback=callback)

    def _require_files_apart(self) -> None:
        files, source, output = FileUses(), self.args.input_file, self.args.output_file
        files.reads("/dev/stdin" if source in (None, "-") else source, "neuron-opt")
        for number, each in enumerate(self.pipeline.passes, 1):
            if isinstance(each, _RunsKernels):
                each.declare_files(files, f"{each.name} (pass {number})")
                if each.output is not None and self.args.split_input_file:
                    raise Error("each part of a split file would replace the same output", "usage")
        if output not in (None, "-"):
            files.writes(output, "-o")

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        if self.args.input_file in (None, "-"):
            return sys.stdin.buffer, "mlir"
        suffix = Path(self.args.input_file).suffix.removeprefix(".")
        known = suffix if suffix in self.available_frontends else "mlir"
        return BytesIO(read_bytes(self.args.input_file)), known

    def prepare_input(self) -> tuple[list[tuple[IO[bytes], int]], str]:
        if is_neff(self.args.input_file or ""):
            return [(BytesIO(), 0)], "neff"  # which is no text to split
        return super().prepare_input()

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        if file_extension == "neff":
            from neuron_mlir.passes.isa.lifting import read_neff

            return read_neff(self.args.input_file)
        if (self.args.frontend or file_extension) != "mlir":
            return super().parse_chunk(chunk, file_extension, start_offset)
        name, implicit = self.get_input_name(), not self.args.no_implicit_module
        try:
            return read_module(
                self.ctx, chunk.read(), name, first_line=start_offset + 1, implicit_module=implicit
            )
        except Error as error:
            if not (self.args.parsing_diagnostics or self.args.verify_diagnostics):
                raise
            print(error)
            return None

    def apply_passes(self, prog: ModuleOp) -> None:
        if self.args.arch:
            set_arch(prog, get_target(self.args.arch))
        try:
            super().apply_passes(prog)
        except Error as error:
            if self.args.verify_diagnostics:
                raise DiagnosticException(str(error)) from None
            raise

    def output_resulting_program(self, prog: ModuleOp) -> str:
        self._status = progress.Status("printing")
        if self.args.target == "mlir":
            return super().output_resulting_program(prog)
        try:
            return super().output_resulting_program(prog)
        except Error as error:
            if self.args.verify_diagnostics:
                raise DiagnosticException(str(error)) from None
            raise
        except DiagnosticException:
            raise
        except Exception as reason:  # xDSL's targets refuse foreign ops each in its own way
            detail = "" if isinstance(reason, AssertionError) else str(reason).partition("\n")[0]
            message = f"cannot print this module with -t {self.args.target}"
            raise Error(f"{message}: {detail or 'it takes other dialects'}", "usage") from None

    def prepare_output(self) -> IO[str]:
        return sys.stdout if self.args.output_file in (None, "-") else self._held

    def run(self) -> None:
        arch = get_target(self.args.arch) if self.args.arch else None
        try:
            with overriding_target(arch), progress.stage(lambda: self._status):
                super().run()
        except DiagnosticException as reason:  # from one of xDSL's own passes
            raise Error(str(reason), "invalid-ir", (SourceLine(self.get_input_name()),)) from None
        if self.prepare_output() is self._held:
            write_bytes(self.args.output_file, self._held.getvalue().encode())


def main(args: Sequence[str] | None = None) -> int:
    return run_command("neuron-opt", lambda: NeuronOptMain(args).run())
