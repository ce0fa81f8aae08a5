"""What moves a view when the kernel runs: offsets and indices, and the aliases that they become."""

from typing import Generic, NamedTuple, Protocol, TypeVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AliasOp, IndirectOp, OffsetOp, Ref, RowsOp, TileAttr
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.tracing.trace import active_trace, emit
from neuron_mlir.tracing.values import VirtualRegister


class _Operand(Protocol):
    def as_ref(self) -> Ref: ...


_Tensor = TypeVar("_Tensor", bound=_Operand)


class Room(NamedTuple):
    """The largest count that stays inside the view. A pattern of the author's own may leave it."""

    most: int
    is_lenient: bool = False

    @property
    def settings(self) -> dict[str, Attribute]:
        if self.is_lenient and self.most < 1:  # such a dimension only lends its stride
            return {}
        return {"most": integer(self.most)} | ({"lenient": UnitAttr()} if self.is_lenient else {})


class Offset(NamedTuple, Generic[_Tensor]):
    """A view lies `stride` bytes further on for each count of a register or a (1, 1) tile."""

    source: VirtualRegister | _Tensor
    stride: int
    room: Room

    def applied_to(self, ref: Ref) -> Ref:
        if not isinstance(count := self.source, VirtualRegister):
            tile, count = count.as_ref(), VirtualRegister()
            emit(nki.RegisterLoadOp, registers=Registers([count.as_value()]), src=tile)
        settings = self.room.settings | {"stride": integer(self.stride)}
        return _through(OffsetOp, ref, count.as_value(), settings)


class Index(NamedTuple, Generic[_Tensor]):
    """A tile picks a view's elements or, if they have a `stride` in bytes, its rows."""

    tile: _Tensor
    stride: int | None
    room: Room
    is_whole: bool = False
    """Whether the view takes all that the tile lists, which depends on the engine."""

    def applied_to(self, ref: Ref) -> Ref:
        index = self.tile.as_ref()
        settings = {"pattern": TileAttr.of(index.tile), **self.room.settings}
        if self.stride is None:
            return _through(IndirectOp, ref, index.buffer, settings)
        return _through(RowsOp, ref, index.buffer, settings | {"stride": integer(self.stride)})


def _through(kind: type[AliasOp], ref: Ref, by: SSAValue, settings: dict[str, Attribute]) -> Ref:
    trace = active_trace()
    alias = kind.of(trace.location(with_iteration=True), ref.buffer, by, **settings)
    alias.verify_()
    trace.add(alias)
    return Ref(alias.result, ref.pattern)
