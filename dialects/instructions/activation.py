"""The Scalar engine's functions."""

from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.chip.activation import ACCUMULATOR_TAGS, ACTIVATE, ACTIVATE2, ACTIVATE2_OPS
from neuron_mlir.diagnostics import one_of, warn
from neuron_mlir.dialects.instructions import rules
from neuron_mlir.dialects.instructions.base import READ_BACK, ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import (
    Fields,
    immediate_field,
    immediates,
    operators,
    slots,
)
from neuron_mlir.dialects.instructions.restrictions import TFLOAT32, Dtypes
from neuron_mlir.dialects.neuron.attributes import (
    ActivationAttr,
    AluOpAttr,
    CommandAttr,
    immediate_value,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import destination, scalar, source
from neuron_mlir.numerics.accumulator import SCALAR_RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire import activation_tables
from neuron_mlir.wire.enums import Alu, BiasSource, Tag, input_tag

SCALAR_ACCUMULATOR = EngineState("the Scalar engine's accumulator")
ACTIVATION_TABLE = EngineState("the resident activation table")


class Activating(ChipInstruction):
    """It applies the function op, and its `reduce_cmd` drives the Scalar engine's accumulator."""

    INDEXABLE: ClassVar = ("dst", "data")
    STATE: ClassVar = (SCALAR_ACCUMULATOR, ACTIVATION_TABLE)
    dst = destination()
    data = source()
    op = prop_def(ActivationAttr)

    @property
    def command(self) -> AccumulatorCommand:
        given = self.properties.get("reduce_cmd")
        return given.data if isinstance(given, CommandAttr) else AccumulatorCommand.idle

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        folds = bool(self.command) or "reduce_res" in self.properties
        return [(ACTIVATION_TABLE, False), *[(SCALAR_ACCUMULATOR, True)] * folds]

    def verify_operands(self, refs: Refs) -> None:
        if self.command is AccumulatorCommand.load_reduce:
            raise InvalidIR("the Scalar engine's accumulator has no load_reduce", "bad-operator")


class Activate(Activating):
    """dst = op(data * scale + bias). `reduce_cmd` may add it up in the accumulator."""

    NAMES: ClassVar = named("activation", penguin="activate")
    NKI_ONLY: ClassVar = READ_BACK
    SLOTS: ClassVar = slots(ACTIVATE, dst="dst", data="src")
    RESTRICTIONS: ClassVar = (Dtypes(("scale", "bias"), without=TFLOAT32),)
    scale = scalar()
    bias = scalar()
    reduce_cmd = opt_prop_def(CommandAttr)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_dtype(refs, "scale", rules.FLOAT32S, rules.CONVERT)
        rules.require_tag(refs, "reduce_res", ACCUMULATOR_TAGS)
        if self.bias is not None and "bias" not in refs and immediate_value(self.bias) != 0:
            rules.require(arch, Feature.INLINE_BIAS, "pass a (P, 1) tile")
        drops_bias = not arch.has(Feature.BIAS_BEFORE_ANY_FUNCTION) and "bias" in refs
        if drops_bias and self.op.data in (Activation.copy, Activation.reciprocal):
            fate = (
                "is reported to be dropped" if self.op.data is Activation.copy else "is unsupported"
            )
            message = f"on {arch}, a bias {fate} with nl.{self.op.data}, though we add it"
            warn(f"{message}; add it with nisa.tensor_scalar", "ignored-bias", stack_of(self))

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        if self.bias is not None and "bias" not in refs and not arch.has(Feature.INLINE_BIAS):
            problem = f"on {arch} a bias is a tile, even if it is zero"
            yield Restriction(problem, API_REFERENCE, "leave the bias out")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        fields: Fields = {
            "func": activation_tables.CODES[self.op.data],
            "accumulator_cmd": self.command,
        }
        fields["scale_src"], fields["scale"] = immediate_field(self, refs, "scale", default=1)
        source, fields["bias"] = immediate_field(self, refs, "bias")
        fields["bias_src_n"] = BiasSource[source.name]
        fields["bias_dtype"] = input_tag(refs["bias"].dtype) if "bias" in refs else Tag.fp32
        return fields


class Activate2(Activating):
    """dst = op((data op0 imm0) op1 imm1). `reduce_cmd` may fold it with reduce_op, or else add.

    An operator that is left out is skipped. `relu_param` is the slope of prelu.
    """

    NAMES: ClassVar = named("activate2")
    NKI_ONLY: ClassVar = READ_BACK
    SLOTS: ClassVar = slots(ACTIVATE2, dst="dst", data="src")
    op0 = opt_prop_def(AluOpAttr)
    imm0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = opt_prop_def(AluOpAttr)
    imm1 = scalar()
    reverse1 = opt_prop_def(UnitAttr)
    relu_param = scalar()
    reduce_op = opt_prop_def(AluOpAttr)
    reduce_cmd = opt_prop_def(CommandAttr)

    @property
    def fold(self) -> AluOp:
        return self.reduce_op.data if self.reduce_op else AluOp.add

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        first, second = (Alu[op.data] if op else Alu.bypass for op in (self.op0, self.op1))
        if second not in ACTIVATE2_OPS.get(first, ()):
            message = f"{self.name} multiplies, then adds or subtracts, and may skip either step"
            raise InvalidIR(
                f"{message}; it cannot {first.name}, then {second.name}", "bad-operator"
            )
        for number, (code, reverse) in enumerate(((first, self.reverse0), (second, self.reverse1))):
            if reverse and code is Alu.bypass:
                raise InvalidIR(f"reverse{number} needs an op{number}", "bad-operator")
        if self.fold not in SCALAR_RESET_VALUES:
            message = f"{self.name} folds with {one_of(SCALAR_RESET_VALUES)}, not {self.fold}"
            raise InvalidIR(message, "bad-operator")
        if len(dtypes := {refs[role].dtype for role in ("imm0", "imm1") if role in refs}) > 1:
            message = f"imm0 and imm1 share one dtype, but are {' and '.join(sorted(dtypes))}"
            raise InvalidIR(message, "bad-dtype")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_opcode(self, arch, ACTIVATE2, "use nisa.activation")
        rules.require_dtype(refs, "relu_param", rules.FLOAT32S, rules.CONVERT)
        rules.require_tag(refs, "reduce_res", ACCUMULATOR_TAGS)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        dtypes = (refs[role].dtype for role in ("imm0", "imm1") if role in refs)
        return immediates(self, refs, imm0="imm0", imm1="imm1", relu_param="relu_param") | {
            **operators(self),
            "func": activation_tables.CODES[self.op.data],
            "accumulator_cmd": self.command,
            "reduce_op": Alu[self.fold] if self.command else Alu.bypass,
            "imm_dtype": input_tag(next(dtypes, DType.float32)),
        }
