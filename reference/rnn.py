"""Recurrent networks: stacked layers, in one or two directions, over sequences of any lengths.

x is (step, batch, channel) and states are (sweep, batch, size), where a sweep is one direction of
one layer, numbered `layer * directions + direction`. Sweep 0 has the weights `w_ih_0` and `w_hh_0`
and, if given, the biases `b_ih_0` and `b_hh_0` and the projection `w_hr_0`. Their rows are the
gates in cuDNN's order: i, f, g, o for the LSTM and r, z, n for the GRU. With dropout, `masks` says
what is kept of each layer's output but the last's.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

from .rnn_cells import CELLS, Rounding, Step

Tensors = dict[str, Array]
SweepBackward = Callable[[Array, Array, Array], tuple[Array, Array, Array, Tensors]]


def rnn(
    x: Array,
    h0: Array,
    dy: Array,
    dhn: Array,
    c0: Array | None = None,
    dcn: Array | None = None,
    *,
    mode: str,
    directions: int,
    lengths: Sequence[int],
    dropout: float = 0,
    masks: Sequence[Array | bool] = (),
    rounded: Rounding = lambda exact: exact,
    **weights: Array,
) -> Tensors:
    if c0 is None or dcn is None:
        c0 = dcn = np.zeros_like(h0)
    live = (np.arange(len(x))[:, None] < np.array(lengths))[..., None]
    order = [range(len(x)), range(len(x))[::-1]]
    layers = np.arange(len(h0)).reshape(-1, directions)
    gains = [1, *(np.divide(mask, 1 - dropout) for mask in masks or [True] * (len(layers) - 1))]

    hn, cn, backwards = np.empty_like(h0), np.empty_like(c0), {}
    for layer, gain in zip(layers, gains, strict=True):
        ys = []
        for s, steps in zip(layer, order, strict=False):
            own = {name[:4]: w for name, w in weights.items() if name[5:] == str(s)}
            y, hn[s], cn[s], backwards[s] = sweep(
                CELLS[mode], own, gain * x, h0[s], c0[s], steps, live, rounded
            )
            ys.append(y)
        x = np.concatenate(ys, axis=2)

    dh0, dc0 = np.empty_like(h0), np.empty_like(c0)
    dweights: Tensors = {}
    for layer, gain in zip(layers[::-1], gains[::-1], strict=True):
        dxs = []
        for s, own_dy in zip(layer, np.split(dy, directions, axis=2), strict=True):
            dx, dh0[s], dc0[s], dw = backwards[s](own_dy, dhn[s], dcn[s])
            dweights |= {f"d{name}_{s}": gradient for name, gradient in dw.items()}
            dxs.append(dx)
        dy = gain * np.sum(dxs, axis=0)

    cell_states = {"cn": cn, "dc0": dc0} if mode == "lstm" else {}
    return {"y": x, "hn": hn, "dx": dy, "dh0": dh0, **cell_states, **dweights}


def sweep(
    cell: Callable[..., Step],
    w: Tensors,
    x: Array,
    h: Array,
    c: Array,
    steps: range,
    live: Array,
    rounded: Rounding,
) -> tuple[Array, Array, Array, SweepBackward]:
    """Past its length, a sequence outputs zeros and keeps its state."""
    from_x = rounded(rounded(x @ w["w_ih"].T) + w.get("b_ih", 0))
    y, h_before = np.zeros((2, len(x), *h.shape))
    unprojected, cell_backward = np.zeros((len(x), *c.shape)), {}
    for t in steps:
        h_before[t] = h
        from_h = rounded(rounded(h @ w["w_hh"].T) + w.get("b_hh", 0))
        unprojected[t], new_c, cell_backward[t] = cell(from_x[t], from_h, h, c, rounded)
        new_h = rounded(rounded(unprojected[t]) @ w["w_hr"].T if "w_hr" in w else unprojected[t])
        y[t], h, c = live[t] * new_h, np.where(live[t], new_h, h), np.where(live[t], new_c, c)

    def backward(dy: Array, dh: Array, dc: Array) -> tuple[Array, Array, Array, Tensors]:
        dfrom_x, dfrom_h = np.zeros((2, *from_x.shape))
        dnew_h = np.zeros_like(y)
        for t in reversed(steps):
            dnew_h[t] = rounded(live[t] * (dy[t] + dh))
            dunprojected = rounded(dnew_h[t] @ w["w_hr"]) if "w_hr" in w else dnew_h[t]
            dfrom_x[t], dfrom_h[t], dh_direct, dc_before = map(
                rounded, cell_backward[t](dunprojected, live[t] * dc)
            )
            dh = np.where(live[t], dh_direct + rounded(dfrom_h[t] @ w["w_hh"]), dh)
            dc = np.where(live[t], dc_before, dc)

        over_steps_and_batch = ((0, 1), (0, 1))
        dw = {
            "w_ih": np.tensordot(dfrom_x, x, over_steps_and_batch),
            "w_hh": np.tensordot(dfrom_h, h_before, over_steps_and_batch),
            "w_hr": np.tensordot(dnew_h, unprojected, over_steps_and_batch),
            "b_ih": dfrom_x.sum((0, 1)),
            "b_hh": dfrom_h.sum((0, 1)),
        }
        return rounded(dfrom_x @ w["w_ih"]), dh, dc, {name: dw[name] for name in w}

    return y, h, c, backward
