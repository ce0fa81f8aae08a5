"""The vendor's packages that `install_nki` stands in for, and what `neuron-run` tells a script."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import ml_dtypes
import neuron_dtypes
import nki
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, in_hbm, normal, refused


def neuron_run(tmp_path, source, *arguments):
    (tmp_path / "k.py").write_text(source)
    command = [Path(sys.executable).with_name("neuron-run"), "k.py", *arguments]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_the_device_is_the_cpu():
    torch = pytest.importorskip("torch")
    import torch_xla
    from torch_neuronx.xla_impl.ops import nki_jit
    from torch_xla.core import xla_model as xm

    legacy = import_module("neuronxcc.nki.language")
    x, out = torch.ones(4, 4, device=torch_xla.device()), torch.zeros(4, 4).to(xm.xla_device())
    nki_jit(lambda x, out: legacy.store(out, legacy.load(x) + 1))(x, out)
    xm.mark_step()
    assert out.tolist() == [[2] * 4] * 4


def test_any_other_name_is_an_error():
    with refused("unknown-name", "torch_neuronx is not installed.*'trace'") as caught:
        _ = import_module("torch_neuronx").trace
    assert isinstance(caught.value, AttributeError)
    for name in ("torch_xla.distributed", "neuronxcc.nki.kernels", "neuronxcc.driver"):
        with refused("unknown-name", f"does not supply {name}") as caught:
            import_module(name)
        assert isinstance(caught.value, ImportError)
        assert caught.value.stack[0].file == __file__


def test_an_installed_package_is_not_hidden(tmp_path):
    for package in ("torch_xla", "neuronxcc/nki", "neuronxcc/driver"):
        (tmp_path / package).mkdir(parents=True)
        (tmp_path / package / "__init__.py").write_text("owner = 'theirs'\n")
    source = (
        "import importlib.util, torch_xla, neuronxcc.driver, neuronxcc.nki\n"
        "print(torch_xla.owner, neuronxcc.driver.owner, neuronxcc.nki.__name__)\n"
        "print(importlib.util.find_spec('torch_xla.core'))\n"
    )
    assert neuron_run(tmp_path, source).stdout == "theirs theirs neuron_mlir.legacy\nNone\n"


def test_a_spawned_worker_and_the_note_on_estimates(tmp_path):
    source = (
        "import multiprocessing, numpy as np, torch_xla.core.xla_model\n"
        "from neuronxcc import nki\n"
        "@nki.jit\n"
        "def double(x):\n"
        "    nki.language.store(x, nki.language.load(x) * 2)\n"
        "    return x\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        (x,) = pool.map_async(double, [np.ones((1, 1), 'f4')]).get(60)\n"
        "    print(nki.benchmark(double)(nki.benchmark(double)(x)))\n"
    )
    done = neuron_run(tmp_path, source)
    assert done.stdout.endswith("[[8.]]\n")
    assert done.stderr.count("are estimates") == 1


@pytest.mark.parametrize(
    ("source", "argument", "is_noted"),
    [
        ("import sys; print(sys.argv[0])", "--arch=trn1", True),
        ("import argparse; argparse.ArgumentParser().parse_known_args()", "--profile", False),
        ("", "--size", False),
    ],
)
def test_a_flag_that_the_script_never_reads(tmp_path, source, argument, is_noted):
    done = neuron_run(tmp_path, source, argument)
    note = "neuron-run: note: --arch went to the script, which never read its arguments"
    assert (done.returncode, done.stderr.partition(";")[0]) == (0, note * is_noted)


def test_a_tensor_on_an_xla_device_is_copied():
    torch = pytest.importorskip("torch")
    moved = []

    class OnDevice(torch.Tensor):
        device = torch.device("xla:0")

        def cpu(self):
            return self.as_subclass(torch.Tensor).clone()

    class Moving(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.to:
                moved.append(args[1])
                return args[0]
            return function(*args, **kwargs or {})

    def kernel(x):
        nl.store(x, nl.add(nl.load(x), 1))
        return in_hbm(x)

    x = torch.ones(2, 2).as_subclass(OnDevice)
    with Moving():
        result = nki.jit(kernel)(x)
    assert result.tolist() == x.cpu().tolist() == [[2, 2], [2, 2]]
    assert moved == [OnDevice.device]


def test_neuron_dtypes():
    x = normal((2, 8))
    assert_same(neuron_dtypes.static_cast(x, nl.bfloat16), x.astype(BF16))
    assert neuron_dtypes.sizeinbytes(neuron_dtypes.float4_e2m1fn_x4) == 2
    assert neuron_dtypes.finfo(nl.float8_e4m3).max == 240
    assert neuron_dtypes.is_float_type(BF16) and not neuron_dtypes.is_float_type(np.int64)
    for lane in (ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e5m2):
        packed = neuron_dtypes.static_cast(x, getattr(nl, f"{lane.__name__}_x4"))
        assert packed.shape == (2, 2)
        assert_same(neuron_dtypes.static_cast(packed, F32), x.astype(lane).astype(F32))
    assert nki.jit(in_hbm)(packed).tobytes() == x.astype(lane).tobytes()
