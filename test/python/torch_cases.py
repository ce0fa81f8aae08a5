"""For each family of ATen's ops, calls with random shapes and data. Together they use every op."""

import random

import torch
import torch.nn.functional as F

aten = torch.ops.aten


class Draw:
    def __init__(self, seed):
        self.rng, self.generator = random.Random(seed), torch.Generator().manual_seed(seed)

    def size(self, low=2, high=9):
        return self.rng.randint(low, high)

    def floats(self, *shape, low=None, high=None):
        if low is None:
            return torch.randn(shape, generator=self.generator)
        return low + (high - low) * torch.rand(shape, generator=self.generator)

    def integers(self, *shape, low=-50, high=50, dtype=torch.int64):
        return torch.randint(low, high, shape, generator=self.generator, dtype=dtype)


def functions(d):
    shape = d.size(), d.size(20, 150)
    any_, unit, above = (
        d.floats(*shape),
        d.floats(*shape, low=-0.9, high=0.9),
        d.floats(*shape, low=1.1, high=9),
    )
    names = {
        any_: "abs asinh atan ceil cos cosh erf erfc exp exp2 expm1 floor neg relu round sigmoid"
        " sign signbit sin sinh tanh trunc",
        unit: "acos asin atanh log1p tan",
        above: "acosh log log10 log2 reciprocal rsqrt sqrt",
    }
    for x, listed in names.items():
        yield from ((name, getattr(torch, name), x) for name in listed.split())
    for name in ("elu", "gelu", "hardtanh", "leaky_relu", "silu", "softplus", "mish", "hardswish"):
        yield name, getattr(F, name), any_
    yield "gelu by tanh", lambda x: F.gelu(x, approximate="tanh"), any_
    yield "round to decimals", lambda x: x.round(decimals=1), any_
    yield "powers", lambda x: [x**n for n in (2, 3, 4, 0.5, -0.5, -1, 1.7, 0)] + [2**x], above


def operators(d):
    rows, columns = d.size(), d.size(20, 150)
    x, y = d.floats(rows, columns), d.floats(columns, low=0.3, high=2) * d.floats(columns).sign()
    i, j = d.integers(rows, columns), d.integers(rows, 1, low=1, high=9) * (2 * (rows % 2) - 1)
    holes = x.where(x.abs() < 1, x * torch.inf).where(x < 1.5, torch.nan)
    for name in [
        "add",
        "sub",
        "mul",
        "div",
        "maximum",
        "minimum",
        "fmod",
        "remainder",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "floor_divide",
    ]:
        yield name, getattr(torch, name), x, y
        yield f"{name} of integers", getattr(torch, name), i, j
    for name in ("and", "or", "xor"):
        yield f"bitwise {name}", getattr(torch, f"bitwise_{name}"), i, j
        yield f"logical {name}", getattr(torch, f"logical_{name}"), i % 2, x > 0
    for name in ("atan2", "copysign", "fmax", "fmin"):
        yield name, getattr(torch, name), holes if name[0] == "f" else x, y
    yield "tests", lambda x: [x.isnan(), x.isinf(), x.logical_not(), x.nan_to_num(1, 2, 3)], holes
    yield "numbers", lambda x, i: [1 - x, x.add(i, alpha=2), i * 0.5, i / 3, i > 0.5, ~i, -i], x, i
    yield (
        "shifts",
        lambda i, n: [i << n, i >> n, i.bitwise_left_shift(2), i.bitwise_right_shift(n)],
        i,
        j.abs(),
    )
    yield (
        "truncating",
        lambda x, y, i, j: [a.div(b, rounding_mode="trunc") for a, b in ((x, y), (i, j))],
        x,
        y,
        i,
        j,
    )
    yield "clamps", lambda x, y, i: [x.clamp(-1, 0.5), x.clamp(max=y), i.clamp(3, 2**62)], x, y, i
    yield "where", lambda x, i: [torch.where(x > 0, x, i), x.masked_fill(i > 0, -1e30)], x, i
    yield "whole powers", lambda i, n: [i**2, (i % 5) ** n], i, j.abs()
    yield (
        "bytes",
        lambda a, b: [a + b, a // 7, a > b, a.float(), (a * 3).max(-1)[0]],
        *(d.integers(2, rows, columns, low=0, high=256, dtype=torch.uint8)),
    )
    for dtype in (torch.bfloat16, torch.float16, torch.int32, torch.int8, torch.bool):
        yield f"to {dtype}", lambda x, dtype=dtype: [(y := (x * 9).to(dtype)) * y, y.float()], x


def movement(d):
    a, b, c = d.size(3, 5), d.size(5, 40), d.size(6, 150)
    x = d.floats(a, b, c)
    yield (
        "reshapes",
        lambda x: [
            x.reshape(b, -1) + 1,
            (x + 1).permute(2, 0, 1).reshape(-1, b),
            x[None].squeeze(),
        ],
        x,
    )
    yield (
        "slices",
        lambda x: [x[1:, ::2, -5:], x[-1], x[:, 2, 1::3] * 2, *x.split([1, c - 1], 2), x[:0]],
        x,
    )
    yield "flips", lambda x: [x.flip(0, 2), (x * 2).flip(1), x.roll(3, 1)], x
    yield (
        "joins",
        lambda x: [
            torch.cat([x, x[..., :0], -x], n) if n == 2 else torch.stack([x, -x], n)
            for n in range(3)
        ],
        x,
    )
    yield (
        "repeats",
        lambda x: [
            x[0].repeat(2, 1, 3),
            x[:, :1].expand(2, -1, 4, -1) + 1,
            x.repeat_interleave(2, 1),
        ],
        x,
    )
    yield "diagonals", lambda x: [x.diagonal(1, 1, 2), x[0].diagonal(-2), x.triu(1), x.tril(-1)], x
    yield "strides", lambda x: [x.as_strided((4, 5), (3, 2), 1), x.unfold(2, 3, 2)], x
    yield "pads", lambda x: [F.pad(x, (2, -1, -2, 3), value=1.5), F.pad(x, (1, 2), "circular")], x
    for mode in ("reflect", "replicate"):
        yield (
            mode,
            lambda x, mode=mode: [
                F.pad(x[None][(0,) * (n < 3)], (2, 1, 0, 3, 1, 1)[: 2 * n], mode) for n in (1, 2, 3)
            ],
            x,
        )
    yield (
        "scatters",
        lambda x: [x.slice_scatter(-x[:, 1:4:2], 1, 1, 4, 2), x.select_scatter(x[0] * 2, 0, -1)],
        x,
    )
    yield (
        "makers",
        lambda x: [
            torch.arange(3, 40, 4),
            torch.arange(0, 2, 0.3),
            torch.full((3, 2), 7),
            torch.ones_like(x),
            torch.eye(5),
            torch.linspace(0, 1, 7),
            torch.empty(2, 3).copy_(x[0, 0, :3]),
            torch.empty_like(x).fill_(2),
            torch.empty_strided((2, 2), (1, 2)).zero_(),
        ],
        x,
    )
    yield "onto a diagonal", lambda x: x.diagonal_scatter(-x.diagonal(-1, 2, 1), -1, 2, 1), x
    yield "bits", lambda x: x.view(torch.int32), x
    yield "idle", lambda x: [aten.native_dropout(x, 0.5, False)[0], aten.alias(x), x.clone()], x


def reductions(d):
    x = d.floats(d.size(2, 4), d.size(5, 140), d.size(5, 40))
    ties = (x * 2).round()
    holes = ties.where(x < 2, torch.nan)
    for name in ("sum", "mean", "amax", "amin", "var", "logsumexp"):
        op = getattr(torch, name)
        yield name, lambda x, op=op: [op(x, 1), op(x, (0, 2), keepdim=True), op(x, (0, 1, 2))], x
    yield (
        "products",
        lambda x: [x.prod(0), x[0, 0].prod(), x.cumprod(0), x.cumsum(1), x.cumsum(2)],
        x,
    )
    yield (
        "counts",
        lambda i: [i.sum(), i.cumsum(1), (i > 0).sum(2), (i > 0).cumsum(2), i.max(), i.argmin(1)],
        ties.long(),
    )
    yield (
        "truths",
        lambda x: [(x > 2).any(), (x > 1).any(1), (x > -2).all(2), (x > 0).all((0, 1))],
        x,
    )
    yield (
        "searches",
        lambda x: [*x.max(1), *x.min(2, True), x.argmax(), x.argmin(0), x.min()],
        holes,
    )
    yield "running", lambda x: [*x.cummax(1), *x.cummin(2)], ties
    yield "moments", lambda x: [*torch.var_mean(x, 1, correction=0), x.std()], x
    yield (
        "norms",
        lambda x: [x.norm(p, 1) for p in (0, 1, 2, 3, torch.inf)] + [F.normalize(x, dim=2)],
        x,
    )
    yield "distances", lambda x: [torch.cdist(x[:, :9], x[:, :7], 1), torch.pdist(x[0, :6])], x
    yield (
        "softmax",
        lambda x: [
            x.softmax(1),
            x.log_softmax(2),
            aten._safe_softmax(x.where(x[..., :1] > 0, -torch.inf), 2),
        ],
        x,
    )
    yield (
        "sorts",
        lambda x: [*x.sort(dim=1, stable=True), *x.sort(dim=0, descending=True, stable=True)],
        holes[..., :3],
    )
    yield "median", lambda x: [*x.median(1), x[0, :, 0].median()], x[..., :2]
    yield "top", lambda x: [*x.topk(3, 1), *x.topk(2, 2, largest=False)], x


def layers(d):
    batch, length, heads, width = d.size(1, 3), d.size(5, 140), 2 * d.size(1, 3), d.size(4, 20)
    x, w = d.floats(batch, length, heads * width), d.floats(d.size(3, 140), heads * width)
    scale, image = d.floats(heads, low=0.5, high=2), d.floats(batch + 1, heads, 5, width)
    q, k = d.floats(batch, heads, length, width), d.floats(batch, 2, length + 3, width)
    yield (
        "products",
        lambda x, w: [
            F.linear(x, w, w[:, 0]),
            x @ w[0],
            w[0] @ w.T,
            x[0].mm(w.T),
            x.bmm(x.mT),
            torch.einsum("blc,bkc->lk", x, x),
        ],
        x,
        w,
    )
    yield "addmm", lambda x, w: torch.addmm(w[:, 0], x[0], w.T, beta=2, alpha=0.5), x, w
    yield "addmv", torch.addmv, w[:, 0], w, w[0]
    yield "integer product", torch.mm, (x[0] * 9).long(), (w.T * 9).long()
    yield (
        "layer norms",
        lambda x, w: [
            F.layer_norm(x, w.shape[1:], w[0], w[1]),
            F.layer_norm(x, x.shape[1:]),
            F.rms_norm(x, w.shape[1:], w[0]),
        ],
        x,
        w,
    )
    yield (
        "channel norms",
        lambda x, s: [
            F.group_norm(x, 2, s, -s),
            F.batch_norm(x, -s, s, s, s),
            F.batch_norm(x, None, None, training=True),
            F.instance_norm(x),
            *aten._native_batch_norm_legit_functional(x, s, s, s, s, True, 0.1, 1e-5),
        ],
        image,
        scale,
    )
    attend = F.scaled_dot_product_attention
    yield (
        "attention",
        lambda q, k: [
            attend(q, q, -q, is_causal=True),
            attend(q, k, k, k[:, :1, None, :, 0] > 0, enable_gqa=True),
            attend(q, q, q, q[..., :1], scale=0.3),
        ],
        q,
        k,
    )
    size = heads * width
    square, row, hidden = d.floats(3 * size, size) / size**0.5, d.floats(3 * size), x[..., 0] > 1
    hidden[:, 0] = False
    yield (
        "fused attention",
        lambda x, w, b, m: aten._native_multi_head_attention(
            x, x, x, size, heads, w, b, w[:size], b[:size], m, True, True, 1
        ),
        x,
        square,
        row,
        hidden,
    )
    yield (
        "fused layer",
        lambda x, w, b: aten._transformer_encoder_layer_fwd(
            x,
            size,
            heads,
            w,
            b,
            w[:size],
            b[:size],
            True,
            True,
            1e-5,
            *[b[:size]] * 4,
            w,
            b,
            w.T,
            b[:size],
        ),
        x,
        square,
        row,
    )


def lookups(d):
    a, b, c = d.size(3, 5), d.size(6, 150), d.size(4, 12)
    x, rows = d.floats(a, b, c), d.integers(d.size(2, 140), low=0, high=b)
    spots, distinct = d.integers(a - 1, 5, 3, low=0, high=b), d.floats(a, b, c).argsort(1)[:, :4]
    yield (
        "embedding",
        lambda x, i: [F.embedding(i, x[0]), F.embedding(i[None, :2], x[1] * 2)],
        x,
        rows,
    )
    yield (
        "indexing",
        lambda x, i: [
            x[:, i - 2],
            x[i % a, :, i % c],
            x[:, i[:2, None], i % c],
            x.index_select(1, i),
            x.index_select(2, i[0] % c),
        ],
        x,
        rows,
    )
    yield "gather", lambda x, i: x.gather(1, i), x, spots
    yield "scatter", lambda x, i: [x.scatter(1, i, -x), x.scatter(1, i, 2.5)], x, distinct
    yield "scatter add", lambda x, i: x.scatter_add(1, i, x), x, spots
    for kind in ("prod", "mean", "amax", "amin"):
        yield (
            kind,
            lambda x, i, kind=kind: x.scatter_reduce(1, i, -x, kind, include_self=kind < "n"),
            x,
            spots,
        )
    yield (
        "put",
        lambda x, i, j: [
            x.index_put((i % a, i), x[0, 0], True),
            x.index_copy(1, j, -x[:, :4]),
            x.index_put((x > 0,), x[0, 0, 0]),
            x.index_add(1, i, x[:, i]),
        ],
        x,
        rows,
        distinct[0, :, 0],
    )
    yield "masked", lambda x: x[0].masked_scatter(x[1] > 0, x[2]), x[:, :6]
    yield (
        "buckets",
        lambda x, s: [torch.bucketize(x, s[0]), torch.searchsorted(s, x, right=True)],
        x[0],
        x[1].sort()[0],
    )
    yield "one hot", lambda i: F.one_hot(i, b), rows
    for mode in ("sum", "mean", "max"):
        yield (
            f"bags by {mode}",
            lambda x, i, mode=mode: F.embedding_bag(i, x[0], torch.tensor([0, 1, 1]), mode=mode),
            x,
            rows,
        )
    yield "bags", lambda x, i: aten._embedding_bag(x[0], i, torch.tensor([0, 2]))[0], x, rows


def convolutions(d):
    channels, size = 2 * d.size(1, 4), (d.size(9, 20), d.size(9, 20))
    x, w = d.floats(d.size(1, 2), channels, *size), d.floats(channels, channels, 3, 2)
    yield (
        "plain",
        lambda x, w: [
            F.conv2d(x, w, w[0, :, 0, 0], padding=1),
            F.conv2d(x, w, stride=(2, 3)),
            F.conv2d(x, w, dilation=2, padding=(0, 3)),
        ],
        x,
        w,
    )
    yield (
        "grouped",
        lambda x, w: [
            F.conv2d(x, w[:, :1], groups=channels, padding=1),
            F.conv2d(x, w[:, : channels // 2], stride=2, groups=2),
        ],
        x,
        w,
    )
    yield (
        "other ranks",
        lambda x, w: [
            F.conv1d(x[:, :, 0], w[..., 0], stride=2),
            F.conv3d(x[:, None], w[:2, None, :2], padding=1),
        ],
        x,
        w,
    )
    yield (
        "transposed",
        lambda x, w: [
            F.conv_transpose2d(x, w, None, 2, 1, 1),
            F.conv_transpose2d(x, w[:, :3], None, (1, 3), (3, 0), groups=2, dilation=2),
        ],
        x,
        w,
    )
    for turned in (False, True):
        how = [2, 1], [1, 0], [1, 2], turned, [0, 0], 2
        y = aten.convolution(x, half := w[:, : channels // 2], None, *how)
        yield (
            f"gradients {turned}",
            lambda y, x, w, how=how: aten.convolution_backward(
                y, x, w, [channels], *how, [True] * 3
            ),
            y / 9,
            x,
            half,
        )
    yield (
        "patches",
        lambda x: [patches := F.unfold(x, 3, stride=2), F.fold(patches, size, 3, stride=2)],
        x[:1, :2],
    )


def images(d):
    x = d.floats(d.size(1, 2), d.size(3, 6), d.size(7, 14), d.size(7, 14))
    yield (
        "max pools",
        lambda x: [
            *F.max_pool2d(x, 3, 2, 1, return_indices=True),
            F.max_pool2d(x, 2, 3, 0, 2, True),
            F.max_pool3d(x[None], 2),
            F.max_pool1d(x[0], 3),
        ],
        x,
    )
    yield (
        "average pools",
        lambda x: [
            F.avg_pool2d(x, 2),
            F.avg_pool2d(x, 3, 2, 1, True, False),
            F.avg_pool2d(x, 4, 3, 1, True),
            F.avg_pool3d(x[None], 2, divisor_override=3),
        ],
        x,
    )
    yield (
        "adaptive pools",
        lambda x: [
            F.adaptive_avg_pool2d(x, (3, 1)),
            F.adaptive_avg_pool2d(x[..., :6], (5, 2)),
            F.adaptive_avg_pool3d(x, 2),
        ],
        x,
    )
    how, y = ([3, 3], [2, 2], [1, 1]), F.avg_pool2d(x, 3, 2, 1)
    places = F.max_pool2d(x, 3, 2, 1, return_indices=True)[1]
    yield (
        "gradients",
        lambda y, x, i: [
            aten.avg_pool2d_backward(y, x, *how, False, False, None),
            aten._adaptive_avg_pool2d_backward(y, x),
            aten.max_pool2d_with_indices_backward(y, x, *how, [1, 1], False, i),
        ],
        y,
        x,
        places,
    )
    resize = F.interpolate
    yield "cubic", lambda x: resize(x, (5, 17), mode="bicubic"), x
    yield "adaptive", lambda x: [F.adaptive_max_pool2d(x, 3), F.adaptive_max_pool3d(x, 1)], x
    yield (
        "nearest",
        lambda x: [
            resize(x, scale_factor=2),
            resize(x, (5, 17)),
            resize(x[0], scale_factor=1.5),
            resize(x[None], 4),
            F.pixel_shuffle(x.repeat(1, 4, 1, 1), 2),
        ],
        x,
    )
    yield (
        "linear",
        lambda x: [
            resize(x, (5, 17), mode="bilinear", align_corners=True),
            resize(x, scale_factor=2, mode="bilinear"),
            resize(x[0], 9, mode="linear"),
            resize(x[None], 4, mode="trilinear"),
        ],
        x,
    )
    grid = d.floats(len(x), 3, 4, 2)
    for mode, padding, corners in (
        ("bilinear", "zeros", False),
        ("nearest", "border", True),
        ("bilinear", "reflection", False),
    ):
        yield padding, lambda x, g, how=(mode, padding, corners): F.grid_sample(x, g, *how), x, grid


FAMILIES = [functions, operators, movement, reductions, layers, lookups, convolutions, images]
