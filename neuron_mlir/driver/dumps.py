"""`neuron-run --dump`: the IR after each level, and the program."""

import re
from io import StringIO
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from neuron_mlir import progress
from neuron_mlir.dialects import LEVELS
from neuron_mlir.dialects.neuron.cores import only_program
from neuron_mlir.dialects.neuron.kernels import arch_of, set_arch
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.driver.options import current_options
from neuron_mlir.files import make_directory, write_bytes
from neuron_mlir.wire.container import write_image
from neuron_mlir.wire.image import Image


class _Printer(Printer):
    def print_string_literal(self, string: str) -> None:
        """A name or a path may hold a lone surrogate, which UTF-8 cannot."""
        self.print_bytes_literal(string.encode(errors="backslashreplace"))


class Dump:
    """Writes `KERNEL.LEVEL.mlir`. A kernel's second compilation goes to `KERNEL.2.LEVEL.mlir`.

    The first file is the module as it came, so that there is one even if a pass refuses it.
    """

    def __init__(self, directory: Path, module: ModuleOp) -> None:
        kernel = only_program(module)[0]
        stem = directory / re.sub(r"[^\w-]", "_", kernel.sym_name.data)
        (dumped := current_options().dumped)[stem] += 1
        self._stem = str(stem) if dumped[stem] == 1 else f"{stem}.{dumped[stem]}"
        self._module = module
        dialects = {op.dialect_name() for op in in_order(kernel.body.block)}
        self._first = next((i for i, level in enumerate(LEVELS) if level in dialects), 0)
        for suffix in (*(f"{level}.mlir" for level in LEVELS[self._first :]), "nprog"):
            current_options().files.writes(f"{self._stem}.{suffix}", "--dump")
        make_directory(directory)
        set_arch(module, arch_of(module))
        self._write(LEVELS[self._first])

    def after_level(self, level: str) -> None:
        if level != LEVELS[0] and LEVELS.index(level) >= self._first:
            self._write(level)

    def save_program(self, image: Image) -> None:
        write_image(image, f"{self._stem}.nprog")

    def _write(self, level: str) -> None:
        with progress.stage(f"writing {level} IR"):
            _Printer(text := StringIO(), print_debuginfo=True).print_op(self._module)
        write_bytes(f"{self._stem}.{level}.mlir", f"{text.getvalue()}\n".encode())
