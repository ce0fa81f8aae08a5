"""The operands of collectives as bundles hold them, and the manifest's table of replica groups."""

from itertools import chain
from typing import Any, NamedTuple

from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.addresses import located, variable_address
from neuron_mlir.wire.collective_formats import OPERAND_RANK
from neuron_mlir.wire.opcode import Decoded

MAX_COMMUNICATORS, MAX_STREAMS, MAX_RING_CHANNELS = 12, 4, 4
METADATA_DTYPE = DType.uint32

RankLists = tuple[tuple[int, ...], ...]
"""What a `group_id` names: disjoint groups of ranks or, for a permute, (source, target) pairs."""


def rank_lists_problem(lists: RankLists, *, are_pairs: bool) -> str | None:
    if not lists or not all(lists):
        return "must not be empty"
    if (least := min(chain(*lists))) < 0:
        return f"name rank {least}, but ranks count from 0"
    if are_pairs and set(map(len, lists)) != {2}:
        return "must each be (source, target)"
    sources, targets = ([ranks[end] for ranks in lists] for end in (0, -1))
    roles = {" as a source": sources, " as a target": targets} if are_pairs else {"": chain(*lists)}
    for role, ranks in roles.items():
        seen: set[int] = set()
        for rank in ranks:
            if rank in seen:
                return f"name rank {rank} twice{role}"
            seen.add(rank)
    return None


class Region(NamedTuple):
    """Elements of a variable, or of SBUF's address window."""

    variable: int
    view: View

    def fields(self, name: str) -> dict[str, Any]:
        counts, steps = zip(*[*self.view.dims[::-1], *[(1, 1)] * OPERAND_RANK], strict=True)
        address = variable_address(self.variable, self.view.offset * self.view.dtype.size)
        return {
            f"{name}_addr": address,
            f"{name}_step": steps[:OPERAND_RANK],
            f"{name}_num": counts[:OPERAND_RANK],
        }

    @staticmethod
    def of(i: Decoded, name: str, dtype: DType, table: tuple[int, ...]) -> "Region":
        variable, byte = located(i[f"{name}_addr"], table)
        view = View(dtype, byte // dtype.size, i[f"{name}_num"][::-1], i[f"{name}_step"][::-1])
        return Region(variable, view)
