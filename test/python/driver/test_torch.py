"""Kernels among PyTorch's autograd and compiler."""

import nki
import nki.language as nl
import pytest
from support import line_of, refused, stored, warned

import neuron_mlir

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")


@nki.jit
def doubled(a):
    return stored(nl.multiply(nl.load(a), 2))


@nki.jit
def double_in_place(a):
    nl.store(a, nl.multiply(nl.load(a), 2))


def as_program(kernel):
    return neuron_mlir.compile(neuron_mlir.trace(kernel, (torch.ones(2, 2),))).run


WAYS = {
    "kernel": lambda kernel: kernel,
    "grid": lambda kernel: lambda a: kernel[1](a),
    "made on the spot": lambda kernel: lambda a: nki.simulate(kernel.func)(a),
    "program": as_program,
    "ranks": lambda kernel: lambda a: neuron_mlir.simulate_ranks(kernel, [(a,)])[0],
}


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


@pytest.mark.parametrize("part", [lambda x: x[:2], lambda x: x.detach()[2:].T])
def test_autograd_sees_a_write_to_what_it_saved(way, part):
    weight, x = torch.ones(4, 2, requires_grad=True), torch.ones(4, 2)
    loss = (weight * x).sum()
    way(doubled)(part(x))
    loss.backward(retain_graph=True)
    way(double_in_place)(part(x))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_dropped_gradient_is_reported_at_the_call():
    weight = torch.ones(2, 2, requires_grad=True)
    with warned("dropped-gradient", "'a' needs a gradient") as caught:
        assert not doubled(weight).requires_grad
    line = line_of(test_a_dropped_gradient_is_reported_at_the_call, "doubled(weight)")
    assert caught[0].message.stack == ((__file__, line),)
    with torch.autograd.forward_ad.dual_level(), warned("dropped-gradient"):
        doubled(torch.autograd.forward_ad.make_dual(weight.detach(), torch.ones(2, 2)))


def test_a_leaf_is_updated_as_by_an_optimiser(way):
    weight = torch.ones(2, 2, requires_grad=True)
    with pytest.raises(neuron_mlir.KernelWarning, match="dropped-gradient"):
        way(double_in_place)(weight)
    assert (weight._version, weight.sum()) == (0, 4)
    with torch.no_grad():
        way(double_in_place)(weight)
    (weight * weight).sum().backward()
    assert weight._version == 1 and torch.equal(weight.grad, torch.full((2, 2), 4.0))


@pytest.mark.parametrize("part", [lambda y: y, lambda y: y[:1], lambda y: y.chunk(2)[1]])
def test_no_gradient_passes_through_an_overwritten_tensor(part):
    y = torch.ones(2, 2, requires_grad=True) + 1
    with warned("dropped-gradient"):
        double_in_place(part(y))
    with refused("bad-argument", "a gradient has reached 'a'"):
        y.sum().backward()


def test_a_use_before_the_write_keeps_its_gradient():
    weight = torch.ones(2, 2, requires_grad=True)
    loss = ((y := weight * 3) + 1).sum()
    with warned("dropped-gradient"):
        double_in_place(y)
    loss.backward()
    assert torch.equal(weight.grad, torch.full((2, 2), 3.0)) and y.sum() == 24


def test_an_autograd_function_supplies_the_gradient():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            double_in_place(x)
            ctx.mark_dirty(x)
            return x

        @staticmethod
        def backward(ctx, gradient):
            return doubled(gradient)

    weight = torch.ones(2, 2, requires_grad=True)
    Double.apply(weight * 3).sum().backward()
    assert torch.equal(weight.grad, torch.full((2, 2), 6.0))


def test_inference_tensors_are_updated():
    weight = torch.ones(2, 2, requires_grad=True)
    with torch.inference_mode():
        double_in_place(x := doubled(weight))
    double_in_place(x)
    assert torch.equal(x, torch.full((2, 2), 8.0))


def test_tensors_that_have_no_memory_of_their_own():
    negated = torch.complex(torch.ones(2, 2), torch.ones(2, 2)).conj().imag
    assert torch.equal(doubled(negated), torch.full((2, 2), -2.0))
    with warned("read-only"):
        double_in_place(negated)
    with refused("bad-argument", "no plain values"):
        torch.vmap(doubled)(torch.ones(3, 2, 2))


def test_torch_compile_works_around_a_kernel(way):
    read, write = way(doubled), way(double_in_place)

    def model(x):
        before = x + 1
        write(x)
        return before * read(x + 3) + x

    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    for value in (1.0, 5.0):
        result = compiled(x := torch.full((2, 2), value))
        assert torch.equal(x, torch.full((2, 2), 2 * value))
        assert torch.equal(result, (value + 1) * 2 * (x + 3) + x)


def test_torch_compile_spends_no_recompilations_on_our_code():
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        first = torch.compile(lambda x: doubled(x) + 1, backend="eager")
        second = torch.compile(lambda x: doubled[1](a=x) + 2, backend="eager")
        assert first(torch.ones(2, 2)).sum() == 12
        assert second(torch.ones(1, 3, dtype=torch.float16)).sum() == 12


def test_torch_compile_takes_a_kernel_itself_and_errors_keep_their_line():
    def model(x):
        return doubled(x.long()) + 1

    torch.compiler.reset()
    assert torch.compile(doubled, backend="eager")(torch.ones(2, 2)).sum() == 8
    with refused("bad-dtype") as caught:
        torch.compile(model, backend="eager")(torch.ones(2, 2))
    assert caught.value.stack == ((__file__, line_of(model, "doubled")),)
