"""Every meaning."""

from neuron_mlir.dialects import nki
from neuron_mlir.reference import (
    collectives,
    compute,
    gathers,
    matmul,
    movement,
    random,
    search,
    selection,
    statistics,
)
from neuron_mlir.reference.meaning import Meaning

_FAMILIES = (collectives, compute, gathers, matmul, movement, random, search, selection, statistics)

MEANINGS = {
    kind: meaning.run
    for family in _FAMILIES
    for meaning in vars(family).values()
    if isinstance(meaning, Meaning)
    for kind in nki.OPS.ops.values()
    if issubclass(kind, meaning.declarations)
}
