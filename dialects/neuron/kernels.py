"""Kernels in a module: finding them, verifying them, and what they look like from the host.

A kernel is a `func.func` with one block. Its arguments and results are HBM buffers. The module
attribute `neuron.arch` names the chip. An argument's `neuron.name` is its name in Python, and the
function's `neuron.returns` says how the results nest, where that is not the default. The
`neuron.host` of an argument or a result is the NumPy type that it has outside, such as "int64".
"""

import json
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from neuron_mlir.arch import Arch, Memory, default_target, get_target
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import LEVELS
from neuron_mlir.dialects.neuron.aliases import alias_of, names_of
from neuron_mlir.dialects.neuron.buffers import buffer_of, dense_buffer_of, memory_of
from neuron_mlir.dialects.neuron.caching import signature
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.dialects.neuron.ops import AllocOp, ConstantOp, IdentityOp, ResultOp, initial_bits
from neuron_mlir.dialects.neuron.shared import GetSharedOp, SharedOp
from neuron_mlir.numerics.arrays import HOST_TYPES
from neuron_mlir.wire import structure
from neuron_mlir.wire.image import Interface, Result, Variable

_ARCH, _KERNEL, _NAME, _RETURNS = "neuron.arch", "neuron.kernel", "neuron.name", "neuron.returns"
_OPTIMIZE, _HOST = "neuron.optimize", "neuron.host"
_DEFINITIONS = (AllocOp, ConstantOp, IdentityOp, GetSharedOp)
_OUR_PREFIXES = tuple(f"{dialect}." for dialect in ("neuron", *LEVELS))


def arch_of(module: ModuleOp) -> Arch:
    """The module's chip; without one, the default target."""
    name = module.attributes.get(_ARCH)
    try:
        if name is None:
            return default_target()
        return get_target(name.data if isinstance(name, StringAttr) else str(name))
    except Error as error:
        raise error.at(stack_of(module)) from None


def set_arch(module: ModuleOp, arch: Arch) -> None:
    module.attributes[_ARCH] = StringAttr(arch.name)


def make_kernel(name: str, body: Block, argument_names: Sequence[str], returns: Any) -> FuncOp:
    """Wrap a block that ends in `func.return`."""
    assert body.last_op is not None
    results = body.last_op.operand_types
    names = ArrayAttr(DictionaryAttr({_NAME: StringAttr(name)}) for name in argument_names)
    kernel = FuncOp(name, (body.arg_types, results), Region(body), arg_attrs=names or None)
    if not argument_names:
        mark_kernel(kernel)
    if returns != structure.default_structure(len(results)):
        kernel.attributes[_RETURNS] = StringAttr(json.dumps(returns))
    return kernel


def mark_kernel(function: FuncOp) -> None:
    """One without arguments may have nothing else to be known by."""
    function.attributes[_KERNEL] = UnitAttr()


def unmark_kernel(function: FuncOp) -> None:
    function.attributes.pop(_KERNEL, None)


def allow_optimizing(*kernels: FuncOp) -> None:
    """Let the pipeline remove and fuse their instructions, which it otherwise keeps."""
    for kernel in kernels:
        kernel.attributes[_OPTIMIZE] = UnitAttr()


def may_optimize(kernel: FuncOp) -> bool:
    return _OPTIMIZE in kernel.attributes


def note_host_types(
    function: FuncOp, arguments: Sequence[str | None], results: Sequence[str | None]
) -> None:
    """For those that do not name one yet."""
    for key, names in (("arg_attrs", arguments), ("res_attrs", results)):
        known = _annotations(function, key) or [{}] * len(names)
        added = ({_HOST: StringAttr(name)} if name else {} for name in names)
        if any(names):
            function.properties[key] = ArrayAttr(
                DictionaryAttr(new | old) for new, old in zip(added, known, strict=True)
            )


def _annotations(function: FuncOp, key: str) -> list[dict[str, Attribute]]:
    listed = function.properties.get(key)
    return [dict(each.data) for each in listed] if isinstance(listed, ArrayAttr) else []


def _host_types(kernel: FuncOp, key: str) -> dict[int, str]:
    names = {n: each[_HOST] for n, each in enumerate(_annotations(kernel, key)) if _HOST in each}
    if not all(isinstance(name, StringAttr) and name.data in HOST_TYPES for name in names.values()):
        raise error_at(kernel, f"a {_HOST} is {one_of(HOST_TYPES)}", "invalid-ir")
    return {number: name.data for number, name in names.items() if isinstance(name, StringAttr)}


def callee_of(call: Operation, symbol: Attribute | None = None) -> FuncOp:
    """xDSL's own search stops at an unregistered op."""
    outer, symbol = call.parent_op(), symbol or call.properties.get("callee")
    while outer is not None and not isinstance(outer, ModuleOp):
        outer = outer.parent_op()
    for function in outer.ops if outer and isinstance(symbol, SymbolRefAttr) else ():
        if isinstance(function, FuncOp) and SymbolRefAttr(function.sym_name) == symbol:
            return function
    raise error_at(call, f"there is no function {symbol}", "invalid-ir")


def name_of(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def is_ours(op: Operation | type[Operation]) -> bool:
    return op.name.startswith(_OUR_PREFIXES)


def is_kernel(op: Operation) -> bool:
    """Whether it is a function that uses our ops or memory spaces. Passes leave the rest alone."""
    return (
        isinstance(op, FuncOp)
        and not op.is_declaration
        and (
            _KERNEL in op.attributes
            or any(memory_of(argument.type) for argument in op.args)
            or any(map(is_ours, op.walk()))
        )
    )


def kernels_of(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp) and is_kernel(op)]


def verify(module: ModuleOp) -> None:
    """Like `module.verify()`, but the error names the op's source line.

    It also checks what xDSL leaves out: that a kernel defines each buffer before using it.
    """
    arch_of(module)
    passed: set[tuple[object, ...]] = set()
    for top in module.ops:
        if is_ours(top) and not isinstance(top, SharedOp):
            raise error_at(top, f"{top.name} must be inside a func.func", "invalid-ir")
        for op in _nested(top):
            try:
                _verify_op(op, passed)
            except VerifyException as reason:
                code = reason.code if isinstance(reason, InvalidIR) else "invalid-ir"
                raise error_at(op, " ".join(str(reason).split("\n")), code) from None
    shared = {op.sym_name.data: op.type for op in module.ops if isinstance(op, SharedOp)}
    for kernel in kernels_of(module):
        _verify_kernel(kernel, dict(shared))


def _nested(op: Operation) -> list[Operation]:
    """As `op.walk()`, which is slow on long blocks."""
    ops = [op]
    for block in (block for region in op.regions for block in region.blocks):
        for inner in block.ops:
            ops += _nested(inner) if inner.regions else (inner,)
    return ops


def _verify_op(op: Operation, passed: set[tuple[object, ...]]) -> None:
    # A failing Operation.verify prints the whole module, which is slow on long kernels.
    if (type(op) is AllocOp or isinstance(op, Instruction)) and not op.regions:
        if (key := signature(op)) not in passed:
            op.verify_()
            passed.add(key)
    elif is_ours(op):
        op.verify_()
    elif isinstance(op, CallOp) and isinstance(op.parent_op(), UnregisteredOp):
        callee_of(op)
    else:
        op.verify(verify_nested_ops=False)


def _verify_block(block: Block, defined: set[SSAValue], shared: dict[str, MemRefType]) -> None:
    for op in block.ops:
        if not defined.issuperset(op.operands):
            raise error_at(op, f"{op.name} uses a value before its definition", "invalid-ir")
        defined.update(op.results)
        if type(op) is GetSharedOp and shared.pop(op.symbol.string_value(), None) != op.result.type:
            message = f"{op.symbol} needs a neuron.shared of this type, and is got once in a kernel"
            raise error_at(op, message, "invalid-ir")
        for region in op.regions if op.dialect_name() != "isa" else ():
            if len(region.blocks) == 1:
                _verify_block(region.block, defined | set(region.block.args), shared)


def _verify_kernel(kernel: FuncOp, shared: dict[str, MemRefType]) -> None:
    if len(kernel.body.blocks) == 1:
        _verify_block(kernel.body.block, set(kernel.args), shared)
        structure_of(kernel)


def require_arguments(kernel: FuncOp) -> None:
    """What lowering asks of a kernel's outside. A function that kernels call may be otherwise."""
    if len(kernel.body.blocks) != 1 or not isinstance(kernel.body.block.last_op, ReturnOp):
        raise error_at(kernel, "a kernel is one block that ends in func.return", "invalid-ir")
    _require_in_hbm(kernel, kernel.args)


def require_interface(kernel: FuncOp) -> None:
    require_arguments(kernel)
    _require_in_hbm(kernel, _returned(kernel))


def _require_in_hbm(kernel: FuncOp, values: Sequence[SSAValue]) -> None:
    for value in values:
        try:
            if not isinstance(value.type, MemRefType):
                message = f"a kernel's arguments and results are memrefs, not {value.type}"
                raise InvalidIR(f"{message}; read a number from one with memref.load")
            if (memory := dense_buffer_of(value).memory) is not Memory.HBM:
                raise InvalidIR(f"a kernel's arguments and results are in HBM, not {memory.name}")
            if alias_of(value.owner.source if isinstance(value.owner, ResultOp) else value):
                raise InvalidIR("a kernel cannot return an alias", "bad-result")
        except InvalidIR as reason:
            raise error_at(kernel, str(reason), reason.code) from None


def _returned(kernel: FuncOp) -> Sequence[SSAValue]:
    terminator = kernel.get_return_op()
    return () if terminator is None else terminator.operands


def structure_of(kernel: FuncOp) -> Any:
    count, text = len(_returned(kernel)), kernel.attributes.get(_RETURNS)
    if text is None:
        return structure.default_structure(count)
    try:
        described = json.loads(text.data if isinstance(text, StringAttr) else "")
        structure.build(described, range(count))
    except (ValueError, TypeError) as reason:
        raise error_at(kernel, f"{_RETURNS} is malformed: {reason}", "invalid-ir") from None
    return described


def hbm_buffers(kernel: FuncOp) -> list[SSAValue]:
    """The arguments, then the HBM buffers that the kernel makes."""
    made = (op.results[0] for op in in_order(kernel.body.block) if type(op) in _DEFINITIONS)
    return [*kernel.args, *(value for value in made if buffer_of(value).memory is Memory.HBM)]


def written_arguments(kernel: FuncOp) -> list[BlockArgument]:
    instructions = (op for op in kernel.walk() if isinstance(op, Instruction))
    written = {
        name
        for op in instructions
        for touch in op.touches
        if touch.writes
        for name in names_of(touch.buffer)
    }
    return [argument for argument in kernel.args if argument in written]


def interface_of(kernel: FuncOp, variables: Sequence[SSAValue]) -> Interface:
    """The kernel as the host sees it, with `variables` numbered from 1."""
    ids = {value: id for id, value in enumerate(variables, 1)}

    def id_of(value: SSAValue) -> int:
        if value not in ids:
            raise error_at(kernel, "an argument or result is not a variable", "invalid-ir")
        return ids[value]

    def result(value: SSAValue) -> Result:
        if isinstance(value.owner, ResultOp):
            return Result(id_of(value.owner.source), value.owner.view.data)
        return Result(id_of(value), buffer_of(value).whole)

    described = {
        id: Variable(_name_of(kernel, value) or f"var{id}", *buffer_of(value)[1:])
        for value, id in ids.items()
    }
    constants = {id: bits for value, id in ids.items() if (bits := initial_bits(value)) is not None}
    prints = {
        id: value.owner.prefix.data
        for value, id in ids.items()
        if isinstance(value.owner, AllocOp) and value.owner.prefix is not None
    }
    return Interface(
        name=kernel.sym_name.data,
        variables=described,
        arguments=tuple(map(id_of, kernel.args)),
        results=tuple(map(result, _returned(kernel))),
        structure=structure_of(kernel),
        constants=constants,
        prints=prints,
        host_arguments=_host_types(kernel, "arg_attrs"),
        host_results=_host_types(kernel, "res_attrs"),
        sources={
            id: stack_of(value.owner)
            for value, id in ids.items()
            if isinstance(value.owner, Operation)
        },
    )


def _name_of(kernel: FuncOp, value: SSAValue) -> str:
    if not isinstance(value, BlockArgument):
        return display_name(value)
    annotations = kernel.arg_attrs.data if kernel.arg_attrs else ()
    name = annotations[value.index].data.get(_NAME) if value.index < len(annotations) else None
    if isinstance(name, StringAttr):
        return name.data
    # xDSL drops a trailing number from a name hint, so hints may clash.
    is_unique = [argument.name_hint for argument in kernel.args].count(value.name_hint) == 1
    return (is_unique and value.name_hint) or f"arg{value.index}"
