"""Damaged IR, containers and bundles give our `Error` or work. Nothing else may escape.

NEURON_MLIR_FUZZ multiplies the number of cases.
"""

import contextlib
import io
import json
import os
import random
import re
import zipfile

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import ROOT, normal, stored, tile

import neuron_mlir
from neuron_mlir.dialects.neuron.kernels import verify
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.tools import objdump

SCALE = int(os.environ.get("NEURON_MLIR_FUZZ", "1"))
X, ROWS = normal((32, 16)), np.arange(32, dtype=np.int32)[::-1, None]

pytestmark = pytest.mark.filterwarnings("ignore::neuron_mlir.KernelWarning")

TOKEN = re.compile(r"-?\w+(?:\.\w+)?|[^\s\w]")
ODD_TOKENS = ["0", "-1", "255", "65536", "4294967296", "9" * 30, "1e999", "0x", "f32", '""', "é"]


def functions():
    """Every op and attribute, in custom syntax."""
    for file in sorted((ROOT / "test" / "lit" / "dialects").rglob("*.mlir")):
        if "invalid" not in file.name:
            yield from re.sub(r"(?m)^\s*//(?! -----).*\n", "", file.read_text()).split("// -----")


def test_attribute_and_op_parsers():
    rng, texts, refused = random.Random(0), list(functions()), 0
    for _ in range(cases := 250 * SCALE):
        text = rng.choice(texts)
        tokens = list(TOKEN.finditer(text))
        victim = rng.choice(tokens)
        other = rng.choice(["", victim[0] * 2, rng.choice(tokens)[0], rng.choice(ODD_TOKENS)])
        text = text[: victim.start()] + other + text[victim.end() :]
        try:
            module = read_module(make_context(), text.encode(), "k.mlir")
            verify(module)
            str(module)
        except neuron_mlir.Error as error:
            assert str(error).startswith("k.mlir:")
            refused += 1
    assert cases / 2 < refused < cases


@nki.jit
def varied(x, rows):
    a, product = tile(32, 16), tile(16, 16, buffer=nl.psum)
    nisa.dma_copy(a, x.ap([[16, 32], [1, 16]], vector_offset=nl.load(rows), indirect_dim=0))
    nisa.nc_matmul(product, a, nl.load(nl.shared_constant(X)))
    for i in nl.dynamic_range(2):
        nisa.dma_copy(a[:1], x[nl.ds(i, 1)], dge_mode=nisa.dge_mode.swdge)
    nisa.iota(a[:, :4], [[1, 4]], offset=0)
    nisa.dma_copy(a[:, 4:8], x[:, :4], dge_mode=nisa.dge_mode.none)
    nisa.nc_stream_shuffle(a, nl.exp(a), list(range(32)))
    return stored(nl.sum(product, axis=1)), stored(nl.add(a, 1.0))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "k.nprog"
    neuron_mlir.compile(neuron_mlir.trace(varied, (X, ROWS), arch="trn2")).save(path)
    return path


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setenv("NEURON_MLIR_MAX_PASSES", "20")
    monkeypatch.setenv("NEURON_MLIR_MAX_TENSOR_BYTES", "1000000")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(contents):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, member in contents.items():
            archive.writestr(name, member)
    return data.getvalue()


def is_refused(data, path, check):
    path.write_bytes(data)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert objdump.main([str(path)]) in (0, 1)
    try:
        neuron_mlir.load(path).run(X.copy(), ROWS.copy(), check=check)
    except neuron_mlir.Error:
        return True
    return False


def flipped(data, rng, count):
    data = bytearray(data)
    for _ in range(count):
        data[rng.randrange(len(data))] ^= rng.choice([1 << rng.randrange(8), rng.randrange(256)])
    return bytes(data)


def test_the_container_reader(saved, tmp_path):
    rng, whole = random.Random(1), saved.read_bytes()
    assert not is_refused(whole, tmp_path / "k.nprog", True)
    for _ in range(20 * SCALE):
        assert is_refused(whole[: rng.randrange(len(whole))], tmp_path / "k.nprog", False)
        is_refused(flipped(whole, rng, 2), tmp_path / "k.nprog", False)


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize("member", ["manifest.json", "debug.json"])
def test_the_manifest_reader(member, saved, tmp_path):
    rng, contents, refused = random.Random(2), members(saved), 0
    for case in range(40 * SCALE):
        document = json.loads(contents[member])
        holder, key = rng.choice(list(places(document)))
        odd = [None, -1, 0, 3, 1 << 20, 1 << 70, 1.5, "", "hbm", "int8", [], [[]], [0, 0], {}, True]
        holder[key] = rng.choice(odd)
        if rng.random() < 0.2:
            del holder[key]
        damaged = packed(contents | {member: json.dumps(document)})
        refused += is_refused(damaged, tmp_path / "k.nprog", case % 2)
    assert refused > 10 * SCALE


def test_the_decoder_and_the_machine(saved, tmp_path):
    rng, contents, refused = random.Random(3), members(saved), 0
    streams = [name for name in contents if name.endswith(".bin")]
    for case in range(cases := 80 * SCALE):
        name = rng.choice(streams)
        damaged = packed(contents | {name: flipped(contents[name], rng, rng.randint(1, 2))})
        refused += is_refused(damaged, tmp_path / "k.nprog", case % 2)
    assert cases / 4 < refused < cases
