"""What production kernels import beyond the API reference, and kernels of the legacy API."""

import copy
import dataclasses
import os
import subprocess
import sys

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, assert_same, normal, on_tiles, refused, run, tile


def neuron_run(tmp_path, source):
    (tmp_path / "k.py").write_text(source)
    command = [os.path.join(os.path.dirname(sys.executable), "neuron-run"), "k.py"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_the_legacy_annotations_can_be_imported(tmp_path):
    source = (
        "import neuronxcc.nki.typing as nt\n"
        "from neuronxcc.nki.typing import tensor\n"
        "def kernel(a: tensor[128, 4], b: nt.mutable_tensor | None): pass\n"
        "try:\n    import neuronxcc.nki.language as nl\n"
        "except ImportError:\n    import nki.language as nl\n"
        "print(nl.tile_size.pmax)\n"
    )
    done = neuron_run(tmp_path, source)
    assert (done.stdout, done.stderr) == ("128\n", "")


@pytest.mark.parametrize(
    "line",
    ["import neuronxcc.nki.language as nl", "from neuronxcc.nki import baremetal", "nki.jit"],
)
def test_a_legacy_kernel_gets_one_message(tmp_path, line):
    done = neuron_run(tmp_path, f"from neuronxcc import nki\n{line}\n")
    message, _, _ = done.stderr.splitlines()
    assert done.returncode == 1
    assert message.startswith("k.py:2: error: neuronxcc.nki.")
    assert "legacy API of NKI 0.1" in message


def test_an_installed_package_is_left_alone_but_its_kernels_are_refused(tmp_path):
    (package := tmp_path / "neuronxcc" / "nki").mkdir(parents=True)
    (package.parent / "__init__.py").write_text("")
    (package / "__init__.py").write_text("class Kernel:\n    def __call__(self): pass\n")
    (package / "typing.py").write_text("tensor = 'theirs'\n")
    source = "import nki, neuronxcc.nki.typing as nt\nprint(nt.tensor)\nimport neuronxcc\n"
    done = neuron_run(tmp_path, f"{source}nki.simulate(neuronxcc.nki.Kernel())\n")
    assert done.stdout == "theirs\n"
    assert done.stderr.startswith("k.py:4: error: this kernel belongs to the legacy API")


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
