"""ATen's matrix products, and the attention and the layers that are made of them."""

import math
from typing import Any

from neuron_mlir.frameworks.pytorch.pointwise import ARITHMETIC
from neuron_mlir.frameworks.pytorch.reductions import layer_norm
from neuron_mlir.frameworks.pytorch.results import Result, Table, unsupported
from neuron_mlir.passes.linalg.building import folds, shapes
from neuron_mlir.passes.linalg.building.functions import where, widened
from neuron_mlir.passes.linalg.building.values import Value


def _matmul(out: Result, a: Value, b: Value) -> Value:
    if not a.size:
        return shapes.full(out.shape, 0, out.dtype)
    left, right = (
        shapes.reshape(a, [1, a.size]) if a.rank == 1 else a,
        shapes.reshape(b, [b.size, 1]) if b.rank == 1 else b,
    )
    return shapes.reshape(folds.matmul(left, right), out.shape)


def _addmm(
    out: Result, bias: Value, a: Value, b: Value, *, beta: float = 1, alpha: float = 1
) -> Value:
    product = _matmul(out, a, b) if alpha == 1 else _matmul(out, a, b) * alpha
    return product + (widened(bias) if beta == 1 else widened(bias) * beta) if beta else product


def _linear(out: Result, x: Value, weight: Value, bias: Value | None = None) -> Value:
    product = _matmul(out, x, shapes.transpose(weight, range(weight.rank)[::-1]))
    return product + bias.to(product.dtype) if bias else product


def _attention(
    out: Result,
    q: Value,
    k: Value,
    v: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    """Heads that share their keys get an axis of their own, over which those broadcast."""
    if dropout_p:
        raise unsupported("attention with dropout, which is random; call eval() on the model")
    groups = k.shape[-3] if enable_gqa and k.shape[-3] != q.shape[-3] else 0

    def grouped(x: Value) -> Value:
        if not groups or x.rank < 3:
            return x
        heads = x.shape[-3]
        return shapes.reshape(
            x, [*x.shape[:-3], min(heads, groups), max(heads // groups, 1), *x.shape[-2:]]
        )

    q, k, v = map(grouped, (q, k, v))
    scores = folds.matmul(q, shapes.transpose(k, [*range(k.rank - 2), k.rank - 1, k.rank - 2]))
    scores = scores * (q.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = shapes.generate(scores.shape[-2:], lambda query, key: key <= query)
    if attn_mask:
        bias = (
            where(attn_mask, shapes.full((), 0, scores.dtype), -math.inf)
            if attn_mask.dtype == "bool"
            else attn_mask
        )
        scores = scores + grouped(bias).to(scores.dtype)
    weights = folds.softmax(
        scores, scores.rank - 1, is_safe=not is_causal and attn_mask is not None
    )
    return shapes.reshape(folds.matmul(weights.to(v.dtype), v), out.shape)


def _projected(x: Value, weight: Value, bias: Value) -> Value:
    return _linear(Result((*x.shape[:-1], weight.shape[0]), x.dtype), x, weight, bias).to(x.dtype)


def _heads(
    out: Result,
    query: Value,
    key: Value,
    value: Value,
    width: int,
    count: int,
    weight: Value,
    bias: Value,
    last_weight: Value,
    last_bias: Value,
    mask: Value | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> list[Any]:
    """What `nn.MultiheadAttention` calls in inference. A mask is not zero where it hides a key."""

    def split(x: Value, start: int) -> Value:
        parts = (shapes.narrow(each, 0, range(start, start + width)) for each in (weight, bias))
        return shapes.to_front(
            shapes.reshape(_projected(x, *parts), [*x.shape[:2], count, width // count]), [0, 2]
        )

    q, k, v = map(split, (query, key, value), range(0, 3 * width, width))
    scores = folds.matmul(q, shapes.transpose(k, [0, 1, 3, 2])) * (width // count) ** -0.5
    if mask:
        hides = (
            shapes.reshape(mask, [mask.shape[0], 1, 1, mask.shape[1]]) if mask_type == 1 else mask
        )
        scores = where(hides.to("bool"), -math.inf, scores)
    weights = folds.softmax(scores, 3)
    joined = shapes.reshape(
        shapes.to_front(folds.matmul(weights.to(v.dtype), v), [0, 2]), query.shape
    )
    average = shapes.reshape(folds.mean(weights, [1]), [weights.shape[0], *weights.shape[2:]])
    return [
        _projected(joined.to(v.dtype), last_weight, last_bias),
        average if average_attn_weights else weights,
    ]


def _encoder_layer(out: Result, x: Value, *rest: Any) -> Value:
    """What `nn.TransformerEncoderLayer` calls in inference."""
    attention, (uses_gelu, is_norm_first, eps), norms, dense = (
        rest[:6],
        rest[6:9],
        rest[9:13],
        rest[13:17],
    )
    mask, mask_type, *_ = (*rest[17:], None, None)

    def attend(y: Value) -> Value:
        options: list[Any] = [*attention, mask, False, False, mask_type]
        found: Value = _heads(out, y, y, y, *options)[0]
        return found

    def feed(y: Value) -> Value:
        return _projected(
            ARITHMETIC["gelu" if uses_gelu else "relu"](_projected(y, *dense[:2])), *dense[2:]
        )

    for block, (weight, bias) in ((attend, norms[:2]), (feed, norms[2:])):
        normal = layer_norm(
            out, x if is_norm_first else x + block(x), x.shape[-1:], weight, bias, eps
        )[0].to(x.dtype)
        x = x + block(normal) if is_norm_first else normal
    return x


OPS: Table = {
    **dict.fromkeys(("bmm", "matmul", "mm"), _matmul),
    "_native_multi_head_attention": _heads,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "addmm": _addmm,
    "addmv": _addmm,
    "linear": _linear,
    "scaled_dot_product_attention": _attention,
}
