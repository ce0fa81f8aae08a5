"""The code of each activation function, and the table sets that hold it.

The Scalar engine holds one set at a time. The numbers are those of the vendor's catalogue for
Trainium, as the crucible-notes wiki reports it for neuronx-cc 2.24.
"""

from neuron_mlir.numerics.activation import Activation

ALL_SETS = frozenset(range(21))

_CATALOGUE: dict[Activation, tuple[int, frozenset[int] | set[int]]] = {
    Activation.copy: (1, ALL_SETS),
    Activation.relu: (2, ALL_SETS),
    Activation.prelu: (4, ALL_SETS),
    Activation.sigmoid: (5, {2}),
    Activation.tanh: (6, {0, 2, 8, 10, 11, 12, 18, 19, 20}),
    Activation.exp: (7, {0, 6}),
    Activation.sqrt: (8, {3}),
    Activation.softplus: (9, {1}),
    Activation.log: (10, {5, 6}),
    Activation.sin: (19, {9, 18, 19}),
    Activation.erf: (21, {2}),
    Activation.erf_dx: (22, {17}),
    Activation.gelu: (23, {10}),
    Activation.mish: (24, {16}),
    Activation.gelu_apprx_tanh: (25, {11}),
    Activation.gelu_apprx_sigmoid: (26, {12}),
    Activation.arctan: (28, {2, 9}),
    Activation.rsqrt: (29, {14}),
    Activation.square: (30, ALL_SETS),
    Activation.sign: (31, ALL_SETS),
    Activation.gelu_dx: (32, {10}),
    Activation.abs: (33, ALL_SETS),
    Activation.silu: (36, {18}),
    Activation.silu_dx: (37, {19}),
    Activation.gelu_apprx_sigmoid_dx: (38, {20}),
    Activation.reciprocal: (129, {13}),
}
PLAIN_COPY = 128
"""A second code for `copy`, which takes a constant bias on every chip."""

CODES = {function: code for function, (code, _) in _CATALOGUE.items()}
SETS = {function: frozenset(sets) for function, (_, sets) in _CATALOGUE.items()}
FUNCTIONS = {code: function for function, code in CODES.items()} | {PLAIN_COPY: Activation.copy}
