"""`torch.compile(model, backend="neuron_mlir")`. PyTorch finds it through an entry point."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from neuron_mlir.arch import default_target, get_target, overriding_target
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.kernels import set_arch
from neuron_mlir.driver.compiler import compile
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import as_tensor, optional
from neuron_mlir.driver.program import Program
from neuron_mlir.frameworks.pytorch.importer import exported, module_of


def backend(
    graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Each set of shapes gets a program. The weights are its arguments, so they may change."""
    if unknown := set(options or ()) - {"arch"}:
        raise Error(f"the backend's only option is 'arch', not {unknown.pop()!r}", "usage")
    torch, name = optional("torch"), (options or {}).get("arch")
    known: dict[object, tuple[Program, list[Any]]] = {}

    def replay(*args: Any) -> Any:
        with torch.fx.traceback.preserve_node_meta():  # and with it, the model's lines
            return torch.fx.Interpreter(graph).run(*args)

    @entry_point
    def run(*args: Any) -> list[Any]:
        arch = get_target(name) if name else default_target()
        key = arch, *((a.shape, a.dtype, a.stride()) if torch.is_tensor(a) else a for a in args)
        if key not in known:
            with overriding_target(arch), torch.no_grad():
                program = exported(replay, args, None)
            set_arch(module := module_of(program, caller()), arch)
            ends = zip(
                program.graph.output_node().args[0],
                program.graph_signature.output_specs,
                strict=True,
            )
            outputs = [
                getattr(end, "meta", {"val": end})["val"]
                for end, spec in ends
                if spec.kind.name == "USER_OUTPUT"
            ]
            known[key] = compile(module), outputs
        compiled, outputs = known[key]
        results = compiled.run(*(a for a in args if torch.is_tensor(a) and a.numel()))
        arrays = iter(results if isinstance(results, tuple) else [results])
        return [laid_out_like(each, arrays) if torch.is_tensor(each) else each for each in outputs]

    def laid_out_like(example: Any, arrays: Iterator[Any]) -> Any:
        """Later code may count on the strides that PyTorch itself would have given it."""
        result = torch.empty_like(
            torch.empty_strided(example.shape, example.stride(), dtype=example.dtype)
        )
        return result.copy_(as_tensor(next(arrays))) if result.numel() else result

    return run
