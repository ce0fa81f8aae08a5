"""Where the commands start. Collecting garbage among their imports would take a fifth longer."""

import gc
from importlib import import_module

from neuron_mlir.collector import paused_gc


def _start(command: str) -> int:
    with paused_gc():
        main = import_module(f"neuron_mlir.tools.{command}").main
        gc.freeze()
    return int(main())


def opt() -> int:
    return _start("opt")


def run() -> int:
    return _start("run")


def objdump() -> int:
    return _start("objdump")
