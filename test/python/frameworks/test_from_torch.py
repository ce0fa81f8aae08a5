"""Models of PyTorch through the bundles, against PyTorch."""

import importlib.util
import io
from collections import Counter

import nki
import nki.language as nl
import pytest
from support import CHIPS, ROOT, line_of, refused

import neuron_mlir
from neuron_mlir.arch import Memory, get_target, overriding_target
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.frameworks.pytorch import exporting, importer, table
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.linalg.convert_linalg_to_nki import ConvertLinalgToNkiPass

torch = pytest.importorskip("torch")
cases = pytest.importorskip("torch_cases")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def listed(results):
    many = results if isinstance(results, tuple | list) else [results]
    return [each for each in many if each is not None and each.numel()]


def program_of(model, *args, arch="trn2"):
    return neuron_mlir.compile(neuron_mlir.from_torch(model, args, arch=arch))


def assert_close(got, want, name=""):
    tolerance = {"rtol": 1e-4, "atol": 1e-4} if want.dtype is torch.float32 else {}
    torch.testing.assert_close(got, want, equal_nan=True, msg=lambda m: f"{name}: {m}", **tolerance)


def together(family, seed):
    """One function for all of a family's calls, since each export takes a while."""
    calls = list(family(cases.Draw(seed)))
    inputs = list(dict.fromkeys(x for _, _, *given in calls for x in given))

    def named(*args):
        seen = dict(zip(inputs, args, strict=True))
        return [(name, y) for name, f, *given in calls for y in listed(f(*map(seen.get, given)))]

    return (lambda *args: [y for _, y in named(*args)]), inputs, named(*inputs)


def names_in(program):
    calls = (node.target for node in program.graph.nodes if node.op == "call_function")
    return {target.__name__.partition(".")[0] for target in calls}


def test_every_op_agrees_with_pytorch():
    used = set()
    for seed, family in enumerate(cases.FAMILIES):
        function, inputs, wanted = together(family, seed)
        used |= names_in(program := exporting.decomposed(exporting.exported(function, inputs)))
        module = importer.module_of(program, ())
        with overriding_target(get_target(CHIPS[seed % 3])):
            results = neuron_mlir.compile(module).run(*inputs, check=True)
        for got, (name, want) in zip(results, wanted, strict=True):
            assert_close(got, want, name)
    assert table.NAMES - used <= {"resize_"}  # which an export never has


WITHOUT_STATIC_MEANING = {"_local_scalar_dense", "nonzero", "rand", "randn", "randperm"}
OF_COMPLEX_NUMBERS = {"_fft_c2r", "_fft_r2c"}


def test_the_core_set_is_covered():
    aten, decomposed = torch.ops.aten, torch.export.default_decompositions()
    ops = [
        getattr(p, o) for n in dir(aten) if hasattr(p := getattr(aten, n), "overloads") for o in p
    ]
    core = {
        op.__name__.split(".")[0]
        for op in ops
        if torch.Tag.core in op.tags and op not in decomposed
    }
    missing = {name for name in core - table.NAMES if not name.startswith("sym_")}
    assert len(core) > 100 and missing <= WITHOUT_STATIC_MEANING | OF_COMPLEX_NUMBERS


class Block(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(300, width), nn.LayerNorm(width)
        self.dense, self.head = nn.Linear(width, 3 * width), nn.Linear(width, 300, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens):
        x = self.embedding(tokens)
        q, k, v = self.dense(self.norm(x)).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.head(x + mixed.transpose(1, 2).flatten(2))


TOKENS = torch.arange(2 * 150).reshape(2, -1)


@pytest.mark.parametrize(
    ("dtype", "error"), [("float32", 1e-5), ("bfloat16", 2e-2), ("float16", 3e-3)]
)
def test_a_model_in_each_type(dtype, error, tmp_path):
    model = Block().to(getattr(torch, dtype))
    program_of(model, TOKENS).save(path := tmp_path / "model.nprog")
    got, want = neuron_mlir.load(path).run(tokens=TOKENS), model(TOKENS)
    assert got.dtype is want.dtype and (got - want).abs().max() < error * want.abs().max()


def test_attention_keeps_its_scores_on_chip():
    q, k, v = (torch.zeros(1, 1, 2000, 64, dtype=torch.bfloat16) for _ in range(3))
    module = neuron_mlir.from_torch(
        nn.functional.scaled_dot_product_attention, (q, k, v), arch="trn2"
    )
    ConvertLinalgToNkiPass(resident_bytes=40_000).apply(make_context(), module)
    made = Counter(buffer_of(op.result).memory for op in module.walk() if type(op) is AllocOp)
    assert made[Memory.HBM] == 1


def test_printed_ir_gives_the_same_results():
    module = neuron_mlir.from_torch(model := Block(), (TOKENS[:, :9],))
    again = read_module(make_context(), str(module).encode(), "model.mlir")
    assert_close(neuron_mlir.compile(again).run(TOKENS[:, :9]), model(TOKENS[:, :9]))


def test_an_exported_program_that_has_been_saved():
    torch.export.save(torch.export.export(model := Block(), (TOKENS,)), file := io.BytesIO())
    module = neuron_mlir.from_torch(torch.export.load(file))
    assert_close(neuron_mlir.compile(module).run(TOKENS), model(TOKENS))


def test_faults_and_profiles_name_the_line_and_the_module():
    program, line = program_of(Block(), TOKENS), line_of(Block.forward, "self.embedding")
    with refused("assertion", f"(?s)test_from_torch.py:{line}: .*size 300.*module embedding"):
        program.run(TOKENS + 1)
    with refused("bad-argument", "holds 4294967296"):
        program.run(TOKENS * 2**32)
    assert "dense (Linear)" in program.estimate().as_dict()["modules"]
    assert "by module" in str(program.estimate())


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x).real


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.count = torch.zeros(4)

    def forward(self, x):
        self.count = self.count + x
        return self.count


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (nn.Sequential(Spectrum()), r"(?s)aten._fft_r2c.*rfft.*module 0 \(Spectrum\)"),
        (nn.Dropout(), "eval"),
        (nn.BatchNorm1d(4), "changes its own 'running_mean'"),
        (lambda x: x[x > 0], "mask|size"),
        (lambda x: x[x.argmax()], r"(?s)x\[x.argmax.*i\[None\]"),
        (lambda x: x if x.sum() else -x, r"(?s)cannot trace.*x.sum\(\) else.*torch.cond"),
        (lambda x: x.lgamma(), r"(?s)aten.lgamma.*x.lgamma\(\)"),
        (Counting(), "changes its own 'count'"),
    ],
)
def test_what_cannot_be_compiled_is_named(model, words):
    with refused("unsupported", words):
        neuron_mlir.from_torch(model, (torch.ones(3, 4),))


def test_integers_that_overflow_stop_the_run():
    program = program_of(lambda x: x * x, x := torch.tensor([3, -46340]))
    assert_close(program.run(x), x * x)
    with refused("out-of-bounds", "32 bits"):
        program.run(x - 1)


def test_integers_that_are_divided_by_zero_stop_the_run():
    program = program_of(lambda x, y: x // y, x := torch.tensor([7, -7]), x)
    assert_close(program.run(x, torch.tensor([2, 2])), x // 2)
    with refused("assertion", "divided by zero"):
        program.run(x, torch.tensor([2, 0]))


def test_floor_division_of_infinities_and_by_zero():
    x, y = torch.tensor([torch.inf, 1, 0, -1]), torch.tensor([2, 0, 0, torch.inf])
    assert_close(program_of(lambda x, y: x // y, x, y).run(x, y), x // y)


def test_one_example_may_stand_for_several_arguments():
    def step(k, v):
        return k.add_(1) - v.mul_(2)

    k, v, same = torch.tensor([5.0]), torch.tensor([1.0]), torch.zeros(1)
    assert (program_of(step, same, same).run(k, v), k, v) == (4, 6, 2)


def test_empty_tensors_keep_their_places():
    def step(past, x):
        return past, torch.cat([past, x]), past.mean()

    args = torch.ones(0, 4), torch.randn(2, 4)
    nothing, joined, mean = program_of(step, *args).run(*args)
    assert nothing is None and joined.equal(args[1]) and mean.isnan()


def test_an_argument_is_updated_in_place():
    def update(cache, row, place):
        return cache.index_copy_(0, place, row).sum(1)

    cache, rest = torch.randn(200, 8), (torch.randn(1, 8), torch.tensor([150]))
    want = update(twin := cache.clone(), *rest)
    assert_close(program_of(update, cache, *rest).run(cache, *rest), want)
    assert_close(cache, twin)


def test_a_branch_that_depends_on_data():
    program = program_of(
        lambda x: torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: -x, (x,)), torch.ones(5)
    )
    assert_close(program.run(torch.ones(5)), torch.ones(5).exp())
    assert_close(program.run(-torch.ones(5)), torch.ones(5))


@nki.jit
def scale_and_count(x, total, factor):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nl.store(out, nl.multiply(tile := nl.load(x), factor))
    nl.store(total, nl.add(nl.load(total), tile))
    return out


def test_a_kernel_s_body_joins_the_program():
    def model(x):
        total = x * 10
        return scale_and_count(
            scale_and_count(x + 1, total, 2.0).T.contiguous(), total, 3.0
        ) - 1, total

    x = torch.randn(16, 16)
    for got, want in zip(program_of(model, x).run(x), model(x), strict=True):
        assert_close(got, want)


def test_the_backend_follows_new_shapes_and_new_weights():
    model = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval()
    compiled = torch.compile(model, backend="neuron_mlir", fullgraph=True)
    for length in (7, 7, 20):
        assert_close(compiled(x := torch.randn(2, length, 32)), model(x))
        model.linear1.weight.mul_(2)


def test_the_backend_returns_views_where_pytorch_does():
    def views(cache, x):
        y = x * 2
        return cache[1], y, y.T[1:], x.sum(0).expand(3, -1), y.view(torch.int32)

    def written_through(function):
        cache = torch.zeros(3, 3, 2)[1]
        row, y, part, *others = function(cache, torch.arange(6.0).reshape(3, 2))
        row.add_(1)
        part.neg_()
        return cache, y, *others

    compiled = torch.compile(views, backend="neuron_mlir", fullgraph=True)
    for got, want in zip(written_through(compiled), written_through(views), strict=True):
        assert got.equal(want) and got.stride() == want.stride()


def test_the_backend_follows_a_float_that_changes():
    compiled = torch.compile(lambda x, heat: x / heat, backend="neuron_mlir", fullgraph=True)
    for heat in (0.5, 0.25, 4.0):
        assert compiled(torch.ones(1), heat) == 1 / heat


def test_the_backend_never_falls_back():
    with refused("unsupported", f"test_from_torch.py:{line_of(Spectrum.forward, 'rfft')}"):
        torch.compile(Spectrum(), backend="neuron_mlir")(torch.ones(8))


def test_the_example_gives_pytorch_s_tokens():
    transformers = pytest.importorskip("transformers")
    spec = importlib.util.spec_from_file_location(
        "example", ROOT / "examples/models/generate_text.py"
    )
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    sizes = {"hidden_size": 48, "intermediate_size": 70, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        vocab_size=333, num_hidden_layers=2, num_key_value_heads=2, **sizes
    )
    model, text = transformers.LlamaForCausalLM(config), [5, 6, 7]
    for token, seconds in example.generate(model, text.copy(), 3, "trn2"):
        assert seconds and token == model(torch.tensor([text])).logits[0, -1].argmax()
        text.append(token)
    assert len(text) == 6
