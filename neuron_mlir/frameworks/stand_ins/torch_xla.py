"""`torch_xla` and `torch_xla.core.xla_model`. A kernel has run by the time that it returns."""

import sys
from importlib import import_module
from typing import Any

from neuron_mlir.frameworks.stand_ins import only

__all__ = ["device", "manual_seed", "mark_step", "sync", "wait_device_ops", "xla_device"]
__path__: list[str] = []

core = xla_model = sys.modules[__name__]


def device(*args: Any, **kwargs: Any) -> Any:
    return import_module("torch").device("cpu")


def sync(*args: Any, **kwargs: Any) -> None:
    """There is nothing to wait for."""


def manual_seed(seed: int, device: Any = None) -> None:
    import_module("torch").manual_seed(seed)


xla_device = device
mark_step = wait_device_ops = sync

__getattr__ = only("torch_xla", __all__)
