"""What this package adds to `neuron-opt` and `xdsl-opt`. Each part is imported on first use."""

from importlib import import_module

from xdsl.universe import Universe

UNIVERSE = Universe(
    all_dialects={"extras": lambda: import_module("neuron_extras.lerp").DIALECT},
    all_passes={
        "expand-lerp": lambda: import_module("neuron_extras.lerp").ExpandLerpPass,
        "fuse-scalars": lambda: import_module("neuron_extras.fuse_scalars").FuseScalarsPass,
        "work-in-place": lambda: import_module("neuron_extras.work_in_place").WorkInPlacePass,
    },
)
