"""`torch.compile(model, backend="neuron_mlir")`. PyTorch finds it through an entry point."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from neuron_mlir.arch import Arch, default_target, get_target, overriding_target
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.kernels import set_arch
from neuron_mlir.driver.compiler import compile
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import as_tensor, optional
from neuron_mlir.frameworks.pytorch.exporting import decomposed, exported
from neuron_mlir.frameworks.pytorch.importer import module_of


def backend(
    graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Each set of shapes gets a program. The weights are its arguments, so they may change."""
    if unknown := set(options or ()) - {"arch"}:
        raise Error(f"the backend's only option is 'arch', not {unknown.pop()!r}", "usage")
    torch, name = optional("torch"), (options or {}).get("arch")
    known: dict[object, _Compiled] = {}
    numbers = _unwrap_numbers(graph.graph)

    def replay(*args: Any) -> Any:
        with torch.fx.traceback.preserve_node_meta():  # and with it, the model's lines
            return torch.fx.Interpreter(graph).run(*args)

    @entry_point
    def run(*given: Any) -> list[Any]:
        args = [each.item() if n in numbers else each for n, each in enumerate(given)]
        arch = get_target(name) if name else default_target()
        key = (
            arch,
            *((a.shape, a.dtype, a.stride()) if torch.is_tensor(a) else repr(a) for a in args),
        )
        if key not in known:
            known[key] = _Compiled(replay, args, arch)
        return known[key].run(args)

    return run


def _unwrap_numbers(graph: Any) -> set[int]:
    """A float that has changed between calls comes as a tensor, of which the graph takes `item`."""
    found = set()
    for position, node in enumerate([each for each in graph.nodes if each.op == "placeholder"]):
        if node.users and all(user.target == "item" for user in node.users):
            found.add(position)
            for user in list(node.users):
                user.replace_all_uses_with(node)
                graph.erase_node(user)
    return found


class _Compiled:
    """Later code may count on a result's strides, and on what it shares memory with."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], arch: Arch) -> None:
        with overriding_target(arch), sys.modules["torch"].no_grad():
            program = exported(function, args)
            module = module_of(decomposed(program), caller())
        set_arch(module, arch)
        self._program = compile(module)
        placeholders = (node for node in program.graph.nodes if node.op == "placeholder")
        specs = zip(placeholders, program.graph_signature.input_specs, strict=True)
        self._inputs = [_example(node) for node, spec in specs if spec.kind.name == "USER_INPUT"]
        self._outputs = list(map(_example, program.graph.output_node().args[0]))

    def run(self, args: Sequence[Any]) -> list[Any]:
        torch = sys.modules["torch"]
        results = self._program.run(*filter(torch.is_tensor, args))
        arrays = iter(results if isinstance(results, tuple) else [results])
        owners = {
            example.untyped_storage(): given
            for example, given in zip(self._inputs, args, strict=True)
            if torch.is_tensor(example)
        }
        made: dict[object, Any] = {}

        def output(example: Any) -> Any:
            array, storage = next(arrays), example.untyped_storage()
            if (owner := owners.get(storage)) is not None:
                return _view(owner, example)
            if storage not in made:
                made[storage] = torch.empty(storage.nbytes(), dtype=torch.uint8)
            view = _view(made[storage], example)
            if view.numel():  # an axis that repeats is written once
                once = tuple(slice(None if step else 1) for step in view.stride())
                view[once] = as_tensor(array)[once]
            return view

        return [output(each) if torch.is_tensor(each) else each for each in self._outputs]


def _example(node: Any) -> Any:
    return getattr(node, "meta", {"val": node})["val"]


def _view(owner: Any, example: Any) -> Any:
    """Like `example`, in memory that starts where `owner` does."""
    start = owner.storage_offset() * owner.element_size() // example.element_size()
    return owner.new_empty(0, dtype=example.dtype).set_(
        owner.untyped_storage(), start + example.storage_offset(), example.shape, example.stride()
    )
