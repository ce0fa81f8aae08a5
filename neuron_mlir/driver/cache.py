"""The compile cache. Its key is the traced IR, so no global or closure can make it stale."""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import accumulate, compress
from operator import is_not
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from neuron_mlir.diagnostics import KernelWarning, recorded_warnings
from neuron_mlir.driver.compiler import compile_in_place
from neuron_mlir.driver.options import current_options
from neuron_mlir.machine import Machine
from neuron_mlir.passes.isa.validate_isa import ValidateIsaPass

_MOST_ENTRIES = 32
_MOST_OPS = 400_000
"""In all entries together, to bound their memory."""
_CONSTANT_BYTES_PER_OP = 1024
"""So much of a constant, with its copies, takes about the memory of one op."""


class _Key:
    """All that a module consists of, in flat lists, which compare quickly."""

    def __init__(self, module: ModuleOp) -> None:
        self.ops, options = 0, current_options()
        self._structure: list[object] = [options.optimize, options.check_lowering]
        self._attributes: list[Attribute] = []
        self._add(module, {})

    def _add(self, op: Operation, numbers: dict[int, int]) -> None:
        self.ops += 1
        self._structure += type(op), *op.properties, *[numbers[id(value)] for value in op.operands]
        self._attributes += op.location, *op.properties.values()
        if op.attributes:
            self._structure.append(tuple(op.attributes))
            self._attributes += op.attributes.values()
        for result in op.results:
            self._define(result, numbers)
        for region in op.regions:
            for argument in region.block.args:
                self._define(argument, numbers)
            for inner in region.block.ops:
                self._add(inner, numbers)
            self._structure.append(type(region))

    def _define(self, value: SSAValue, numbers: dict[int, int]) -> None:
        numbers[id(value)] = len(numbers)
        self._structure.append(value.name_hint)
        self._attributes.append(value.type)

    def matches(self, other: "_Key") -> bool:
        if self._structure != other._structure:
            return False
        pairs = self._attributes, other._attributes
        unshared = compress(zip(*pairs, strict=True), map(is_not, *pairs))
        # Equal attributes may yet differ, as 0.0 does from -0.0, but then their texts do.
        return all(a == b and (type(a) is StringAttr or str(a) == str(b)) for a, b in unshared)


class _Entry(NamedTuple):
    key: _Key
    machine: Machine
    warnings: list[KernelWarning]

    @property
    def weight(self) -> int:
        constant_bytes = sum(each.nbytes for each in self.machine.interface.constants.values())
        return self.key.ops + constant_bytes // _CONSTANT_BYTES_PER_OP


class _Recent:
    """The most recently used first. The list is replaced whole, for threads that are searching."""

    entries: Sequence[_Entry] = ()

    def keep(self, entry: _Entry) -> None:
        if entry.weight <= _MOST_OPS:
            recent = [entry, *(other for other in self.entries if other is not entry)][
                :_MOST_ENTRIES
            ]
            totals = accumulate(each.weight for each in recent)
            self.entries = [
                each for each, ops in zip(recent, totals, strict=True) if ops <= _MOST_OPS
            ]


_recent = cache(_Recent)
forget_programs = _recent.cache_clear
"""They name tiles after variables, which only the source shows."""


def machine_for(module: ModuleOp, done: Collection[type[ModulePass]] = ()) -> Machine:
    """The compiled form of a traced module, which may be used up."""
    if current_options().dump:
        return Machine(compile_in_place(module, done))
    key = _Key(module)
    if entry := next((entry for entry in _recent().entries if entry.key.matches(key)), None):
        for warning in entry.warnings:
            warning.issue()
    else:
        with recorded_warnings() as warnings:  # the machine validates as it decodes
            machine = Machine(compile_in_place(module, [*done, ValidateIsaPass]))
        entry = _Entry(key, machine, warnings)
    _recent().keep(entry)
    return entry.machine
