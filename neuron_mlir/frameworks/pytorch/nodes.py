"""The nodes of an exported graph, one at a time, as linalg."""

import contextlib
import operator
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.locations import location_of
from neuron_mlir.frameworks.pytorch import kernels, pointwise, table
from neuron_mlir.frameworks.pytorch.results import NUMBER_FROM_DATA, Result, unsupported
from neuron_mlir.passes.linalg.building import control, shapes
from neuron_mlir.passes.linalg.building.functions import require
from neuron_mlir.passes.linalg.building.values import Value, empty, scalar, writing
from neuron_mlir.passes.linalg.building.values import pointwise as on_elements
from neuron_mlir.sources import SourceLine, Stack, module_line

_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)', re.MULTILINE)
_WITHOUT_EFFECT = (
    "_assert_tensor_metadata",
    "_assert_scalar",
    "sym_constrain_range_for_size",
    "_make_dep_token",
)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def stack_of(node: Any) -> Stack:
    """The model's lines, innermost first, and then the module. PyTorch's own come only if alone."""
    lines = [
        SourceLine(file, int(line))
        for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")
    ][::-1]
    of_layers = [each for each in lines if each.file.startswith(f"{_folder('torch')}nn/modules/")]
    own = own_lines(lines) or of_layers[:1]
    path, kind = [("", ""), *(node.meta.get("nn_module_stack") or {}).values()][-1]
    name = re.sub(r"^L\['\w+'\]\.?|_modules\[|['\]]", "", path)
    return (
        *own,
        *[module_line(name, getattr(kind, "__name__", kind).rpartition(".")[2])] * bool(name),
    )


def own_lines(lines: Sequence[SourceLine]) -> list[SourceLine]:
    others = _folder("neuron_mlir"), _folder("torch"), "<", contextlib.__file__
    return [each for each in lines if not each.file.startswith(others)]


def _folder(package: str) -> str:
    return f"{Path(sys.modules[package].__file__ or '').parent}/"


class Graph:
    def __init__(self, module: Any, callees: kernels.Callees, fallback: Stack) -> None:
        self._module, self._callees, self._fallback = module, callees, fallback
        self._values: dict[Any, Any] = {}

    def run(self, *arguments: Any) -> list[Any]:
        given = iter(arguments)
        for node in self._module.graph.nodes:
            stack = stack_of(node) or self._fallback
            try:
                with writing(location=location_of(stack)):
                    if node.op == "output":
                        return list(self._resolved(node.args[0]))
                    self._values[node] = (
                        next(given) if node.op == "placeholder" else self._value(node)
                    )
            except Error as error:
                raise error.at(stack) from None
        return []

    def _resolved(self, argument: Any) -> Any:
        torch = sys.modules["torch"]
        if isinstance(argument, tuple | list):
            return list(map(self._resolved, argument))
        if not isinstance(argument, torch.fx.Node):
            return dtype_name(argument) if isinstance(argument, torch.dtype) else argument
        return self._values[argument]

    def _value(self, node: Any) -> Any:
        if node.op == "get_attr":
            return Graph(
                operator.attrgetter(node.target)(self._module), self._callees, self._fallback
            ).run
        name = getattr(node.target, "__name__", "").partition(".")[0]
        if name in _WITHOUT_EFFECT:
            return None
        args, options = (
            self._resolved(node.args),
            {key: self._resolved(v) for key, v in node.kwargs.items()},
        )
        if node.target is operator.getitem:
            return _finished(node, partial(_item, node, *args))
        match getattr(node.target, "namespace", ""), name:
            case "aten", "_assert_async" | "_functional_assert_async":
                return require(args[0].to("bool"), str(args[1:2] and args[1]))
            case "aten", _ if name in table.NAMES:
                return _finished(node, partial(_converted, node, name, args, options))
            case "aten", "_local_scalar_dense":
                raise unsupported(f"the op {node.target}").noting(NUMBER_FROM_DATA)
            case "higher_order", "cond":
                sides = (partial(side, *args[3]) for side in args[1:3])
                return (
                    control.branch(args[0], *sides)
                    if isinstance(args[0], Value)
                    else args[2 - args[0]](*args[3])
                )
            case "higher_order", "while_loop":
                test, step, state, fixed = args
                return control.repeat(
                    state, lambda *now: test(*now, *fixed)[0], lambda *now: step(*now, *fixed)
                )
            case "neuron_mlir", _:
                return self._callees.call(*args)
        raise unsupported(f"the op {node.target}")


def _item(node: Any, results: Sequence[Any], number: int) -> Any:
    if number >= len(results):
        raise unsupported(f"result {number} of {node.args[0].target}")
    return results[number]() if callable(results[number]) else results[number]


def _result_of(node: Any) -> Result:
    value = node.meta["val"]
    first = (
        next(each for each in value if each is not None)
        if isinstance(value, tuple | list)
        else value
    )
    if not all(type(size) is int for size in first.shape):
        raise unsupported(f"{node.target} here, since the size of its result is not a constant")
    return Result(tuple(first.shape), dtype_name(first.dtype))


def _finished(node: Any, make: Callable[[], Any]) -> Any:
    """With the dtype that PyTorch gives it. What has no elements needs no ops."""
    if isinstance(value := node.meta.get("val"), tuple | list):
        return make()
    if value is None:
        return None
    if 0 in (out := _result_of(node)).shape:
        return empty(*out)
    made = make()
    if made.shape != out.shape:
        raise unsupported(f"{node.target} with these arguments")
    return made.to(out.dtype)


def _converted(node: Any, name: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    out, torch = _result_of(node), sys.modules["torch"]
    if name == "as_strided" and not _is_all_of_storage(node.args[0].meta["val"]):
        raise unsupported("as_strided of a view; call contiguous() first")
    if name in table.OPS:
        return table.OPS[name](out, *args, **options)
    function, dtype = pointwise.ARITHMETIC.get(name), out.working
    if function is None:
        sides = [getattr(each, "meta", {"val": each})["val"] for each in node.args]
        function, dtype = pointwise.TESTS[name], dtype_name(torch.result_type(sides[0], sides[-1]))

    def body(first: Any, *others: Any) -> Value:
        operands = (each.to(dtype) if isinstance(each, Value) else each for each in others)
        first = first.to(dtype) if isinstance(first, Value) else scalar(first, dtype)
        return function(first, *operands, **options).to(out.dtype)

    made = on_elements(body, *args)
    return made if made.is_tensor else shapes.broadcast(made, ())


def _is_all_of_storage(tensor: Any) -> bool:
    size = tensor.numel() * tensor.element_size()
    return bool(tensor.is_contiguous() and tensor.untyped_storage().nbytes() == size)
