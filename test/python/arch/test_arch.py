"""The chip model, against the figures that the vendor's compiler and documents give."""

import dataclasses

import nki.isa as nisa
import nki.language as nl
import pytest
from support import normal, refused

import neuron_mlir
from neuron_mlir.arch import (
    ARCHS,
    DATAPATH_ENGINES,
    DATAPATH_MASK,
    EngineType,
    default_target,
    get_arch,
    get_target,
    overriding_target,
)
from neuron_mlir.numerics.dtypes import DType

NAMES = {
    1: "inferentia tonga inf1",
    2: "sunda trainium trn1 inf2 gen2",
    3: "gen3 cayman trn2",
    4: "core_v4 trn3 gen4",
}


@pytest.mark.parametrize("generation", NAMES)
def test_every_alias_gives_the_one_instance_in_any_case(generation):
    names = NAMES[generation].split()
    for name in (*names, *map(str.upper, names), *map(str.title, names)):
        assert get_arch(name) is ARCHS[generation]
    assert (ARCHS[generation].canonical_name, ARCHS[generation].level) == (
        names[0],
        10 * generation,
    )


@pytest.mark.parametrize(
    ("figure", "values"),
    [
        (lambda a: a.board.num_devices, [2, 2, 2, 2]),
        (lambda a: a.board.device.num_cores, [4, 2, 2, 2]),
        (lambda a: a.board.device.dram_size_gb, [32, 32, 24, 36]),
        (lambda a: a.core.dram_size_gb, [16, 16, 24, 36]),
        (lambda a: a.core.statebuf.partition_size, [98304, 196608, 229376, 262144]),
        (lambda a: a.core.statebuf.usable_size, [81920, 180224, 212984, 245752]),
        (lambda a: a.core.statebuf.partition_step, [0x20000, 0x40000, 0x40000, 0x40000]),
        (lambda a: a.core.statebuf.mid_partition, [64] * 4),
        (lambda a: a.core.psumbuf.num_banks, [4, 8, 8, 8]),
        (lambda a: a.core.psumbuf.num_partitions, [64, 128, 128, 128]),
        (lambda a: (a.core.psumbuf.buf_len32, a.core.psumbuf.buf_len64), [(512, 256)] * 4),
        (lambda a: a.core.pe.dimensions_for(DType.bfloat16).num_cols, [64, 128, 128, 128]),
        (lambda a: (a.core.pool.num_channels, a.core.act.num_channels)[1], [64, 128, 128, 128]),
        (lambda a: a.core.reorder_window(EngineType.PE), [64] * 4),
        (lambda a: a.core.reorder_window(EngineType.POOL), [8] * 4),
        (lambda a: a.core.reorder_window(EngineType.ACTIVATION), [8, 8, 8, 16]),
        (lambda a: a.core.reorder_window(EngineType.DVE), [8, 8, 8, 16]),
        (lambda a: {a.core.engine_count(engine) for engine in EngineType}, [{1}] * 4),
    ],
)
def test_figures(figure, values):
    assert [figure(arch) for arch in ARCHS.values()] == values


def test_the_model_is_immutable():
    arch = get_arch("trn2")
    for target, name in (arch, "name"), (arch.board, "device"), (arch.core.statebuf, "min_align"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(target, name, None)


def test_the_array_has_no_dimensions_for_integers():
    with pytest.raises(ValueError, match="int32"):
        get_arch("trn2").core.pe.dimensions_for(DType.int32)


def test_engines():
    internal = ["Unassigned", "Pool", "Activation", "PE", "DMA", "DVE", "SP", "ALL"]
    external = ["Unassigned", "GPSIMD", "Scalar", "Tensor", "SyncDMA", "Vector", "Sync", "All"]
    assert [EngineType(n).internal_name for n in range(8)] == internal
    assert [EngineType(n).external_name for n in range(8)] == external
    assert (DATAPATH_MASK, DATAPATH_ENGINES) == (0x6E, (1, 2, 3, 5, 6))


@pytest.mark.parametrize(
    ("count", "starts"), [(1, [0, 32, 64, 96]), (32, [0, 32, 64, 96]), (33, [0, 64]), (65, [0])]
)
def test_start_partitions(count, starts):
    assert list(get_arch("trn2").core.start_partitions(count)) == starts


@pytest.mark.parametrize("name", ["core_v5", "trn9", ""])
def test_other_names_get_the_list_of_valid_ones(name):
    with refused("unknown-arch", "inferentia.*trn1.*cayman.*core_v4"):
        get_arch(name)


def test_gen1_is_no_compile_target():
    with refused("unsupported-arch", "use trn1, trn2 or trn3"):
        neuron_mlir.trace(lambda a: a, (normal((2, 2)),), arch="inf1")


def test_the_chip_comes_from_the_call_then_the_command_then_the_environment(monkeypatch):
    def chip(**options):
        seen = []
        probe = lambda: seen.append((nisa.get_nc_version(), nl.tile_size.sbuf_fmax_bytes))  # noqa: E731
        module = neuron_mlir.trace(probe, **options)
        return module.attributes["neuron.arch"].data, *seen[0]

    monkeypatch.delenv("NEURON_PLATFORM_TARGET_OVERRIDE")
    assert chip() == ("trn3", 4, 245752)
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "inf2")
    assert chip() == ("trn1", 2, 180224)
    with overriding_target(get_target("trn2")):
        assert chip() == ("trn2", 3, 212984)
        assert chip(arch="gen4") == ("trn3", 4, 245752)
    assert default_target().name == "trn1"
