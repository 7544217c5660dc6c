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
    axes = (0, *range(2, x.ndim))

    def spread(per_channel: np.ndarray) -> np.ndarray:
        return np.expand_dims(per_channel, axes)

    def total(tensor: np.ndarray) -> np.ndarray:
        return (counts * tensor).sum(axes)

    count = np.broadcast_to(counts, x.shape)[:, 0].sum()
    mean = total(x) / count if mode == "train" else running_mean
    var = total((x - spread(mean)) ** 2) / count if mode == "train" else running_var
    gain = spread(scale / np.sqrt(var + eps))
    normalised = (x - spread(mean)) / spread(np.sqrt(var + eps))
    dscale, dbias = total(dy * normalised), total(dy)
    results = {"y": normalised * spread(scale) + spread(bias), "dscale": dscale, "dbias": dbias}
    if mode == "infer":
        return results | {"dx": gain * dy}

    unbiased_var = var * count / max(count - 1, 1)
    return results | {
        "dx": gain * (dy - (spread(dbias) + normalised * spread(dscale)) / count),
        "new_mean": (1 - momentum) * running_mean + momentum * mean,
        "new_var": (1 - momentum) * running_var + momentum * unbiased_var,
    }
