"""A model of PyTorch as a module of linalg, by way of `torch.export`."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from neuron_mlir.arch import default_target, get_target, overriding_target
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.kernels import (
    make_kernel,
    note_host_types,
    set_arch,
    unmark_kernel,
)
from neuron_mlir.dialects.neuron.locations import location_of
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import optional
from neuron_mlir.frameworks.pytorch import kernels
from neuron_mlir.frameworks.pytorch.exporting import decomposed, exported
from neuron_mlir.frameworks.pytorch.nodes import Graph, dtype_name
from neuron_mlir.frameworks.pytorch.results import unsupported
from neuron_mlir.passes.linalg.building import buffers, shapes
from neuron_mlir.passes.linalg.building.values import Value, emit, empty, tensor_type, writing
from neuron_mlir.sources import Stack
from neuron_mlir.wire.structure import default_structure


@entry_point
def from_torch(
    model: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    arch: str | None = None,
) -> ModuleOp:
    """A module for `compile`, from an `nn.Module`, a function or an `ExportedProgram`.

    Parameters and buffers become constants. The tensors among the arguments become the program's,
    whose values do not matter here, and the tensors that it returns are its results.
    """
    where = caller()
    try:
        target = default_target() if arch is None else get_target(arch)
        with overriding_target(target):
            module = module_of(decomposed(exported(model, args, kwargs)), where)
    except Error as error:
        raise error.at(where) from None
    set_arch(module, target)
    return module


def module_of(program: Any, where: Stack) -> ModuleOp:
    signature, torch = program.graph_signature, optional("torch")
    state = {**program.state_dict, **program.constants}
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    written = {s.target for s in signature.output_specs if s.kind.name == "USER_INPUT_MUTATION"}
    block, inputs, arguments, hosts = Block(), list[Any](), dict[str, Any](), []
    constant = cache(_constant)  # weights may be tied
    with writing(block, location := location_of(where)):
        for node, spec in zip(nodes, signature.input_specs, strict=True):
            if spec.kind.name != "USER_INPUT":
                inputs.append(constant(state[spec.target]) if node.users and spec.target else None)
            elif not isinstance(value := node.meta.get("val"), torch.Tensor):
                inputs.append(value)
            elif not all(type(size) is int for size in value.shape):
                raise unsupported(f"the dynamic shape of {node.name!r}; export it with fixed sizes")
            elif not value.numel():
                inputs.append(empty(value.shape, dtype_name(value.dtype)))
            else:
                hosts.append(dtype := dtype_name(value.dtype))
                type_ = (buffers.memref_type if node.name in written else tensor_type)(
                    value.shape, dtype
                )
                argument = arguments[node.name] = block.insert_arg(type_, len(block.args))
                inputs.append(
                    buffers.read(argument, dtype)
                    if node.name in written
                    else Value(argument, dtype)
                )
        outputs = Graph(program.graph_module, callees := kernels.Callees(), where).run(*inputs)
        results, places = list[Value](), list[Any]()
        for value, spec in zip(outputs, signature.output_specs, strict=True):
            if spec.kind.name == "USER_INPUT_MUTATION":
                buffers.write(arguments[spec.target], value)
            elif spec.kind.name.endswith("MUTATION"):
                what = f"a model that changes its own {spec.target!r}"
                raise unsupported(f"{what}; call eval() on it, or pass that as an argument")
            elif isinstance(value, Value):
                places.append(len(results) if value.size else {"value": None})
                results += [value] * bool(value.size)
        emit("func.return", [each.ssa for each in results])
    returns = {"tuple": places} if len(places) > 1 else default_structure(len(results))
    function = make_kernel("model", block, list(arguments), returns)
    unmark_kernel(function)
    function.location = location
    sides = hosts, [each.dtype for each in results]
    note_host_types(
        function, *([name if name.startswith("uint") else None for name in s] for s in sides)
    )
    return ModuleOp([*callees.functions, function])


def _constant(tensor: Any) -> Value:
    if tensor.is_meta:
        raise Error(
            "the model's weights are on the meta device, and so have no values", "bad-argument"
        )
    if not tensor.numel():
        return empty(tensor.shape, dtype_name(tensor.dtype))
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().reshape(-1)
    return shapes.constant(
        flat.view(optional("torch").uint8).numpy().tobytes(), tensor.shape, dtype_name(tensor.dtype)
    )
