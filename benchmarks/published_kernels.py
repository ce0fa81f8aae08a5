"""Kernels whose times on hardware are published, written here from their descriptions.

Each has the loop nest, the tile shapes and the dtypes that its source describes. Work that does
not depend on a loop stands outside it, where the vendor's compiler of the time would move it.
"""

import nki.isa as nisa
import nki.language as nl

P, N = 128, 512


def spans(size, step):
    return [slice(start, start + step) for start in range(0, size, step)]


def psum(columns=N):
    return nl.ndarray((P, columns), nl.float32, nl.psum)


def product(lefts, rights):
    total = psum()
    for left, right in zip(lefts, rights, strict=True):
        nisa.nc_matmul(total, left, right)
    return total


# a.T @ b, in the four steps of the matrix multiplication tutorial


def matmul_tiled(a, b):
    """Both tiles are loaded for every product."""
    out = nl.ndarray((a.shape[1], b.shape[1]), a.dtype, nl.shared_hbm)
    for m in spans(a.shape[1], P):
        for n in spans(b.shape[1], N):
            total = psum()
            for k in spans(a.shape[0], P):
                left = nl.load(a[k, m])
                right = nl.load(b[k, n])
                nisa.nc_matmul(total, left, right)
            nl.store(out[m, n], nl.copy(total, a.dtype))
    return out


def matmul_blocked(a, b, block):
    """`block` columns of tiles of each operand stay in SBUF. With one, loads are only hoisted."""
    out = nl.ndarray((a.shape[1], b.shape[1]), a.dtype, nl.shared_hbm)

    def panels(x, columns):
        return [(c, [nl.load(x[k, c]) for k in spans(x.shape[0], P)]) for c in columns]

    rows, columns = spans(a.shape[1], P), spans(b.shape[1], N)
    for band in spans(len(rows), block):
        left_panels = panels(a, rows[band])
        for stripe in spans(len(columns), block):
            right_panels = panels(b, columns[stripe])
            for m, lefts in left_panels:
                for n, rights in right_panels:
                    nl.store(out[m, n], nl.copy(product(lefts, rights), a.dtype))
    return out


def matmul_fully_blocked(a, b, height=16 * P, width=2 * N, depth=8 * P):
    """The contraction is blocked too, so that loads are wide. Partial sums add up in SBUF."""
    out = nl.ndarray((a.shape[1], b.shape[1]), a.dtype, nl.shared_hbm)
    for stripe in spans(b.shape[1], width):
        sums = [nl.zeros((P, width), a.dtype) for _ in spans(a.shape[1], P)]
        for layer in spans(a.shape[0], depth):
            rights = [nl.load(b[layer, stripe][k]) for k in spans(depth, P)]
            for band in spans(a.shape[1], height):
                lefts = [nl.load(a[layer, band][k]) for k in spans(depth, P)]
                for n in spans(width, N):
                    for m in spans(height, P):
                        total = product([x[:, m] for x in lefts], [x[:, n] for x in rights])
                        partial = sums[(band.start + m.start) // P][:, n]
                        nisa.tensor_tensor(partial, partial, total, nl.add)
        for m, total in zip(spans(a.shape[1], P), sums, strict=True):
            nl.store(out[m, stripe], nl.copy(total))
    return out


# Mamba's scan: y = the sum over states of c * h, where h' = exp(delta * a) * h + delta * u * b


def repeated(ones, row, *, in_sbuf=False):
    """A row of HBM in every partition, by the Tensor engine. One bank of it can stay in PSUM."""
    loaded, length = nl.load(row), row.shape[1]
    if length <= N and not in_sbuf:
        return product([ones], [loaded])
    rows = nl.ndarray((P, length), nl.float32)
    for n in spans(length, N):
        nisa.activation(rows[:, n], nl.copy, product([ones], [loaded[:, n]]))
    return rows


def times(x, y):
    nisa.tensor_tensor(result := nl.ndarray(x.shape, nl.float32), x, y, nl.multiply)
    return result


def scan_state(total, delta, drive, rate, rows, initial=0.0):
    """Add one state's part to `total`, and return its history. `rows` yields b, and then c."""
    decay, history = (nl.ndarray(delta.shape, nl.float32) for _ in range(2))
    nisa.activation(decay, nl.exp, delta, scale=rate)
    inflow = times(drive, next(rows))
    nisa.tensor_tensor_scan(history, decay, inflow, initial, nl.multiply, nl.add)
    nisa.tensor_tensor(total, total, times(history, next(rows)), nl.add)
    return history


def mamba_states_outermost(delta, u, a, b, c):
    """The tutorial's first version, which loads `delta` and `u` again for every state."""
    out, ones = nl.ndarray(u.shape, u.dtype, nl.shared_hbm), nl.ones((1, P), b.dtype)
    bands = spans(u.shape[0], P)
    totals = [nl.zeros((P, u.shape[1]), nl.float32) for _ in bands]
    for s in spans(a.shape[1], 1):
        rows = [repeated(ones, x[s]) for x in (b, c)]
        for band, total in zip(bands, totals, strict=True):
            step = nl.load(delta[band])
            drive = times(step, nl.load(u[band]))
            scan_state(total, step, drive, nl.load(a[band, s]), iter(rows))
    for band, total in zip(bands, totals, strict=True):
        nl.store(out[band], total)
    return out


def mamba_channels_outermost(delta, u, a, b, c, piece=None):
    """The second version; and the third, which scans the sequence a `piece` at a time."""
    out, ones = nl.ndarray(u.shape, u.dtype, nl.shared_hbm), nl.ones((1, P), b.dtype)
    for band in spans(u.shape[0], P):
        total, step = nl.zeros((P, u.shape[1]), nl.float32), nl.load(delta[band])
        drive = times(step, nl.load(u[band]))
        for s in spans(a.shape[1], 1):
            rate, last = nl.load(a[band, s]), 0.0
            for n in spans(u.shape[1], piece or u.shape[1]):
                rows = (repeated(ones, x[s, n]) for x in (b, c))
                last = scan_state(total[:, n], step[:, n], drive[:, n], rate, rows, last)[:, -1:]
        nl.store(out[band], total)
    return out


def selective_scan(delta, u, a, b, c):
    """As in the NKI Library: the pieces of the sequence are outside the states."""
    out, ones = nl.ndarray(u.shape, u.dtype, nl.shared_hbm), nl.ones((1, P), b.dtype)
    for band in spans(u.shape[0], P):
        rates, lasts = nl.load(a[band]), nl.zeros((P, a.shape[1]), nl.float32)
        for n in spans(u.shape[1], N):
            total, step = nl.zeros((P, N), nl.float32), nl.load(delta[band, n])
            drive = times(step, nl.load(u[band, n]))
            for s in spans(a.shape[1], 1):
                rows = (repeated(ones, x[s, n], in_sbuf=True) for x in (b, c))
                history = scan_state(total, step, drive, rates[:, s], rows, lasts[:, s])
                nisa.tensor_copy(lasts[:, s], history[:, -1:])
            nl.store(out[band, n], total)
    return out


# LayerNorm over rows


def layer_norm(x, gamma, beta, normalise):
    out, ones = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.ones((1, P), x.dtype)
    gammas, betas = (repeated(ones, row, in_sbuf=True) for row in (gamma, beta))
    for band in spans(x.shape[0], P):
        nl.store(out[band], nl.add(times(normalise(nl.load(x[band])), gammas), betas))
    return out


def by_means(x):
    """The first version: the variance from the means of x and of its square."""
    mean, square = (nl.mean(y, axis=1, keepdims=True) for y in (x, nl.square(x)))
    scale = nl.rsqrt(nl.add(nl.subtract(square, nl.multiply(mean, mean)), 1e-5))
    return nl.multiply(nl.subtract(x, mean), scale)


def by_statistics(x):
    """The second: bn_stats, and one instruction to shift and scale."""
    pieces = spans(x.shape[1], N)
    parts, moments = nl.ndarray((P, len(pieces), 6), nl.float32), nl.ndarray((P, 2), nl.float32)
    for index, n in enumerate(pieces):
        nisa.bn_stats(parts[:, index], x[:, n])
    nisa.bn_aggr(moments, parts)
    scale, result = nl.rsqrt(nl.add(moments[:, 1:], 1e-5)), nl.ndarray(x.shape, x.dtype)
    nisa.tensor_scalar(result, x, nl.subtract, moments[:, :1], op1=nl.multiply, operand1=scale)
    return result
