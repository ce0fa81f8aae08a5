"""What production kernels import beyond the API reference, and names of the legacy API."""

import copy
import dataclasses

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, assert_same, normal, on_tiles, refused, run, tile


def test_a_kernel_of_an_installed_neuronxcc_is_refused():
    theirs = type("Kernel", (), {"__module__": "neuronxcc.nki.compile", "__call__": print})
    with refused("legacy-api", "install_nki"):
        nki.simulate(theirs())


@pytest.mark.parametrize("use", [lambda: nl.arange, lambda: nki.simulate_kernel])
def test_legacy_names_in_the_current_modules(use):
    with refused("legacy-api", "NKI 0.1") as caught:
        use()
    assert caught.value.stack == ((__file__, use.__code__.co_firstlineno),)


def test_nki_dtype_is_a_module_and_an_annotation():
    import nki.dtype as nt

    assert np.zeros(1, nt.float8_e4m3).dtype.name == "float8_e4m3"
    assert isinstance(nl.bfloat16, nki.dtype | None)
    assert getattr(nl, str(nl.bool_)) is nl.bool_


@pytest.mark.parametrize("frozen", [False, True])
def test_dataclass_objects_take_undeclared_keywords_and_omit_fields(frozen):
    @dataclasses.dataclass(frozen=frozen)
    class Config(nl.NKIObject):
        rows: int
        columns: int
        tiles: list = dataclasses.field(default_factory=list)

    @dataclasses.dataclass(frozen=frozen)
    class Deeper(Config):
        depth: int = 2

    config = Config(3, extra=True)
    assert vars(config) == {"rows": 3, "columns": None, "tiles": [], "extra": True}
    assert copy.copy(config) == dataclasses.replace(config, rows=3)
    assert dataclasses.astuple(Deeper(columns=1, extra=0)) == (None, 1, [], 2)


def test_the_destination_overrules_an_instructions_dtype():
    def body(x):
        nisa.tensor_copy(narrow := tile(4, 8, dtype=nl.bfloat16), x, dtype=nl.int8)
        nisa.tensor_scalar(x, x, nl.add, 1.0, dtype=nl.bfloat16)
        return narrow, x

    narrow, wide = on_tiles(body, x := normal((4, 8)))
    assert_same(narrow, x.astype(BF16))
    assert_same(wide, x + 1)


def test_older_forms_of_dma_copy():
    def kernel(out, x, rows):
        picked = out.vector_select(0, nl.load(rows))
        nisa.dma_copy(picked, nl.load(x), nisa.oob_mode.skip)
        nisa.dma_copy(picked, nl.load(x), nl.add, nisa.oob_mode.skip, unique_indices=True)
        nisa.dma_copy(dst=out[:2], src=x, dst_rmw_op=nl.add, dge_mode=nisa.dge_mode.swdge)
        nisa.dma_copy(out[3], x[0], dst_rmw_op=None)

    run(kernel, out := np.zeros((4, 8), np.float32), x := normal((2, 8)), np.int32([[2], [-1]]))
    assert_same(out, np.stack([x[0], x[1], 2 * x[0], x[0]]))


def test_older_ways_to_copy_from_a_dynamic_offset():
    def body(x, position):
        nisa.register_move(first := nisa.register_alloc(), imm=3)
        out, second = tile(4, 2), nisa.register_alloc(position)
        nisa.tensor_copy_dynamic_src(out[:, 0], x[:, first])
        nisa.tensor_copy_dynamic_dst(out[:, second], x[:, 0])
        return out

    assert_same(on_tiles(body, x := normal((4, 8)), np.int32([[1]])), x[:, [3, 0]])


def test_a_shared_constant_takes_a_dtype():
    got = on_tiles(lambda: nl.load(nl.shared_constant(np.eye(3) / 3, dtype=nl.bfloat16)))
    assert_same(got, (np.eye(3) / 3).astype(BF16))
