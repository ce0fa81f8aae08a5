import gc

import pytest
from hypothesis import HealthCheck, settings

import neuron_mlir
from neuron_mlir.driver.cache import forget_programs

neuron_mlir.install_nki()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Else the collector spends an eighth of the suite's time on what the imports made."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


@pytest.fixture(autouse=True)
def default_chip(monkeypatch):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")


@pytest.fixture(params=["trn1", "trn2", "trn3"])
def chip(request, monkeypatch, default_chip):
    """Runs a test once for each compile target."""
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", request.param)
    return request.param


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    """Some tests break a pass on purpose."""
    forget_programs()
