"""Batch normalisation, by the batch's statistics (`train`) or the running ones (`infer`)."""

import numpy as np


def bnorm(
    x: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_var: np.ndarray,
    dy: np.ndarray,
    *,
    mode: str,
    eps: float,
    momentum: float,
    counts: np.ndarray | float = 1.0,
) -> dict[str, np.ndarray]:
    """`counts` says how often each element of x stands in the batch."""
    shape, rows = x.shape, (*x.shape[:2], -1)
    x, dy = x.reshape(rows), dy.reshape(rows)
    is_weighted = np.any(counts != 1)
    counts = np.broadcast_to(counts, shape).reshape(rows)

    def total(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        """Per channel: of a tensor, or of the product of two."""
        first = counts * first if is_weighted else first
        return (first.sum(2) if second is None else np.vecdot(first, second)).sum(0)

    count = counts[:, 0].sum()
    mean = total(x) / count if mode == "train" else running_mean
    centred = x - mean[:, None]
    var = total(centred, centred) / count if mode == "train" else running_var
    deviation = np.sqrt(var + eps)
    gain = (scale / deviation)[:, None]
    dscale, dbias = total(dy, centred) / deviation, total(dy)
    y = centred * gain
    y += bias[:, None]
    results = {"y": y.reshape(shape), "dscale": dscale, "dbias": dbias}
    if mode == "infer":
        return results | {"dx": (gain * dy).reshape(shape)}

    # gain · (dy - mean(dy) - normalised · mean(dy · normalised)), in place.
    dx = centred
    dx *= (-dscale / deviation / count)[:, None]
    dx += dy
    dx -= (dbias / count)[:, None]
    dx *= gain
    unbiased_var = var * count / max(count - 1, 1)
    return results | {
        "dx": dx.reshape(shape),
        "new_mean": (1 - momentum) * running_mean + momentum * mean,
        "new_var": (1 - momentum) * running_var + momentum * unbiased_var,
    }
