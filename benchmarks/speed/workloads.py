"""The kernels that are timed, and the same tile operations written directly in NumPy."""

import nki.isa as nisa
import nki.language as nl
import numpy as np

P, N = 128, 512


def spans(size, step):
    slices = []
    for start in range(0, size, step):
        slices.append(slice(start, start + step))
    return slices


def square(x):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nl.store(out, nl.square(nl.load(x)))
    return out


def matmul(a, b):
    """a.T @ b, loading both tiles again for every product."""
    out = nl.ndarray((a.shape[1], b.shape[1]), a.dtype, nl.shared_hbm)
    for m in spans(a.shape[1], P):
        for n in spans(b.shape[1], N):
            total = nl.ndarray((P, N), nl.float32, nl.psum)
            for k in spans(a.shape[0], P):
                left = nl.load(a[k, m])
                right = nl.load(b[k, n])
                nisa.nc_matmul(total, left, right)
            nl.store(out[m, n], nl.copy(total, a.dtype))
    return out


def matmul_instructions(rows, depth, columns):
    return rows // P * columns // N * (depth // P * 3 + 2)


def matmul_in_numpy(a, b):
    out = np.empty((a.shape[1], b.shape[1]), a.dtype)
    for m in spans(a.shape[1], P):
        for n in spans(b.shape[1], N):
            total = np.zeros((P, N), np.float32)
            for k in spans(a.shape[0], P):
                total += a[k, m].copy().T @ b[k, n].copy()
            out[m, n] = total.copy()
    return out


def mirror(x):
    """The columns in reverse order, one at a time: all overhead and no arithmetic."""
    out, tile = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.load(x)
    mirrored, last = nl.ndarray(x.shape, x.dtype), x.shape[1] - 1
    for n in range(x.shape[1]):
        nisa.tensor_copy(mirrored[:, n : n + 1], tile[:, last - n : last - n + 1])
    nl.store(out, mirrored)
    return out


def mirror_in_numpy(x):
    tile, mirrored, last = x.copy(), np.empty_like(x), x.shape[1] - 1
    for n in range(x.shape[1]):
        mirrored[:, n : n + 1] = tile[:, last - n : last - n + 1]
    return mirrored.copy()


def attention(q, k, v):
    """softmax(q.T @ k / sqrt(d)) @ v, for q and k of [d, length], in the dtype of q."""
    length, narrow = q.shape[1], q.dtype
    out = nl.ndarray(v.shape, narrow, nl.shared_hbm)
    keys, values = nl.load(k), []
    for rows in spans(length, P):
        values.append(nl.load(v[rows]))
    for rows in spans(length, P):
        queries, scores = nl.load(q[:, rows]), nl.ndarray((P, length), nl.float32)
        for n in spans(length, N):
            product = nl.ndarray((P, N), nl.float32, nl.psum)
            nisa.nc_matmul(product, queries, keys[:, n])
            nisa.tensor_scalar(scores[:, n], product, nl.multiply, P**-0.5)
        peak, total = nl.ndarray((P, 1), nl.float32), nl.ndarray((P, 1), nl.float32)
        share, weights = nl.ndarray((P, 1), nl.float32), nl.ndarray((P, length), narrow)
        nisa.tensor_reduce(peak, nl.maximum, scores, axis=1, negate=True)
        nisa.activation_reduce(weights, nl.exp, scores, nl.add, total, bias=peak)
        mixed = nl.ndarray((P, P), nl.float32, nl.psum)
        for n in spans(length, P):
            turned = nl.ndarray((P, P), narrow, nl.psum)
            nisa.nc_transpose(turned, weights[:, n])
            nisa.nc_matmul(mixed, nl.copy(turned), values[n.start // P])
        nisa.reciprocal(share, total)
        result = nl.ndarray((P, P), narrow)
        nisa.tensor_scalar(result, mixed, nl.multiply, share)
        nl.store(out[rows], result)
    return out


def attention_in_numpy(q, k, v):
    length, narrow, wide = q.shape[1], q.dtype, np.float32
    out = np.empty(v.shape, narrow)
    keys, values = k.copy(), [v[rows].copy() for rows in spans(length, P)]
    for rows in spans(length, P):
        queries, scores = q[:, rows].copy(), np.empty((P, length), wide)
        for n in spans(length, N):
            scores[:, n] = queries.astype(wide).T @ keys[:, n].astype(wide) * wide(P**-0.5)
        exact = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights, total = exact.astype(narrow), exact.sum(axis=1, keepdims=True)
        mixed = np.zeros((P, P), wide)
        for n, value in zip(spans(length, P), values, strict=True):
            turned = weights[:, n].T.copy()
            mixed += turned.copy().astype(wide).T @ value.astype(wide)
        out[rows] = (mixed * np.reciprocal(total)).astype(narrow)
    return out


def scan(delta, u, rates):
    """The sum over states of h, where h' = exp(delta * rate) * h + u along each row."""
    out = nl.ndarray(u.shape, u.dtype, nl.shared_hbm)
    for rows in spans(u.shape[0], P):
        step, drive, rate = nl.load(delta[rows]), nl.load(u[rows]), nl.load(rates[rows])
        total = nl.zeros(step.shape, nl.float32)
        for state in spans(rates.shape[1], 1):
            decay, history = nl.ndarray(step.shape, nl.float32), nl.ndarray(step.shape, nl.float32)
            nisa.activation(decay, nl.exp, step, scale=rate[:, state])
            nisa.tensor_tensor_scan(history, decay, drive, 0.0, nl.multiply, nl.add)
            nisa.tensor_tensor(total, total, history, nl.add)
        nl.store(out[rows], total)
    return out


def scan_in_numpy(delta, u, rates):
    out = np.empty_like(u)
    for rows in spans(u.shape[0], P):
        step, drive, rate = (x[rows].copy() for x in (delta, u, rates))
        total = np.zeros_like(step)
        for state in spans(rates.shape[1], 1):
            decays, drives = np.exp(step * rate[:, state]).T.copy(), drive.T.copy()
            history, h = np.empty_like(decays), np.zeros(P, np.float32)
            for time, (decay, inflow) in enumerate(zip(decays, drives, strict=True)):
                history[time] = h = decay * h + inflow
            total += history.T
        out[rows] = total
    return out
