"""`pytest --neuron`: run a suite of NKI tests as it is.

pytest loads this module in every run, so it imports nothing more until the flag is given.
"""

import os

import pytest

import neuron_mlir


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--neuron", action="store_true", help="make `import nki` give neuron-mlir's")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The first moment that options are known, and before a `conftest.py` can import `nki`."""
    if not early_config.known_args_namespace.neuron:
        return
    neuron_mlir.install_nki()
    if "NKI_SIMULATOR" not in os.environ:  # suites read it to learn that there is no device
        patch = pytest.MonkeyPatch()
        patch.setenv("NKI_SIMULATOR", "1")
        early_config.add_cleanup(patch.undo)


def pytest_report_header(config: pytest.Config) -> list[str]:
    if not config.getoption("neuron"):
        return []
    from neuron_mlir.arch import default_target

    try:
        return [f"neuron-mlir: NKI kernels run on a simulated {default_target()}"]
    except neuron_mlir.Error as error:
        raise pytest.UsageError(error.message) from None
