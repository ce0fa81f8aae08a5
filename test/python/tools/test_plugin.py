"""The `xdsl.universe` entry point."""

import subprocess
import sys

from neuron_mlir.passes.catalogue import all_passes
from neuron_mlir.tools.universe import UNIVERSE


def test_it_offers_every_pass():
    offered = {name: load() for name, load in UNIVERSE.all_passes.items()}
    assert offered == {name: load() for name, load in all_passes().items()}


def test_it_costs_other_users_of_xdsl_nothing():
    code = "from xdsl.universe import Universe; import sys; Universe.get_multiverse(); "
    code += "assert 'neuron_mlir' in sys.modules; "
    code += "assert not {'numpy', 'neuron_mlir.passes.base'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
