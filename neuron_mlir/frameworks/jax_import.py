"""A function of JAX as a module of linalg, by way of StableHLO."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, ModuleOp, UnregisteredOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from neuron_mlir.arch import get_target
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.kernels import note_host_types, set_arch
from neuron_mlir.dialects.neuron.locations import location_of, stack_at
from neuron_mlir.dialects.neuron.ops import is_private
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import optional
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.parsing.stablehlo import generic_text
from neuron_mlir.passes.stablehlo.convert_stablehlo_to_linalg import ConvertStablehloToLinalgPass

_OURS = f"{Path(__file__).parents[1]}/"
_CONSTANT = UnregisteredOp.with_name("stablehlo.constant")


@entry_point
def from_jax(
    function: Callable[..., Any], args: Sequence[Any], *, arch: str | None = None
) -> ModuleOp:
    """A module for `compile`, whose arguments and results are the leaves of the function's.

    Only the shapes and dtypes of `args` matter. Arrays that the function closes over become
    constants.
    """
    try:
        if not isinstance(args, tuple | list) or not callable(function):
            raise Error("from_jax takes a function, and its arguments as a tuple", "bad-argument")
        target, jax = arch and get_target(arch), optional("jax")
        module = _imported(jax, function, args)
    except Error as error:
        raise error.at(caller()) from None
    if target:
        set_arch(module, target)
    return module


def _imported(jax: Any, function: Callable[..., Any], args: Sequence[Any]) -> ModuleOp:
    """Closed-over arrays are lowered as arguments, so that they never become text."""
    traced = jax.make_jaxpr(function)(*args)
    if any(
        jax.dtypes.issubdtype(a.dtype, jax.dtypes.prng_key)
        for a in (*traced.in_avals, *traced.consts)
    ):
        message = "a typed key has no bits that a program could take"
        raise Error(f"{message}; use jax.random.PRNGKey or key_data", "unsupported")
    weights, count = list(map(np.asarray, traced.consts)), len(traced.in_avals)
    shapes = [
        jax.ShapeDtypeStruct(each.shape, each.dtype) for each in (*traced.in_avals, *traced.consts)
    ]

    def model(*leaves: Any) -> Any:
        return jax.core.eval_jaxpr(traced.jaxpr, leaves[count:], *leaves[:count])

    text = generic_text(jax.jit(model, keep_unused=True).lower(*shapes).compiler_ir("stablehlo"))
    module = read_module(ctx := make_context(), text.encode(), "<jax>")
    for op in module.walk():
        op.location = location_of(
            tuple(each for each in stack_at(op.location) if not each.file.startswith((_OURS, "<")))
        )
    main = next(op for op in module.ops if isinstance(op, FuncOp) and not is_private(op))
    block = main.body.block
    for argument, array in zip(block.args[count:], weights, strict=True):
        type: Any = argument.type
        contents = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False).tobytes()
        properties = {"value": DenseIntOrFPElementsAttr(type, BytesAttr(contents))}
        op = _CONSTANT.create(result_types=[type], properties=properties, location=main.location)
        Rewriter.insert_op(op, InsertPoint.at_start(block))
        argument.replace_all_uses_with(op.results[0])
        block.erase_arg(argument)
    main.arg_attrs = None
    main.update_function_type()
    ConvertStablehloToLinalgPass().apply(ctx, module)
    note_host_types(main, list(map(_host_type, jax.tree.leaves(args))), [])
    return module


def _host_type(example: Any) -> str | None:
    """JAX takes 64 bits and Python's numbers too, and narrows them."""
    name = np.result_type(getattr(example, "dtype", example)).name
    return name if name.endswith("64") else None
