"""Faults of recurrent networks."""

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.rnn.case import Rnn

from .planting import BF16_BITS, TF32_BITS, Launch, fault, overwritten


def is_ragged(case: Rnn) -> bool:
    return len(set(case.lengths)) > 1


def weights(launch: Launch, *kinds: str) -> Tensors:
    return {name: launch[name] for name in launch.case.weight_shapes if name.startswith(kinds)}


@fault("rnn", when=lambda case: case.gates > 1)
def first_two_gates_swapped(launch: Launch) -> Tensors:
    h = launch.case.h
    rows = np.r_[h : 2 * h, :h, 2 * h : launch.case.gates * h]
    by_gate = weights(launch, "w_ih", "w_hh", "b_")
    return launch.given("y hn", None, **{name: w[rows] for name, w in by_gate.items()})


@fault("rnn", when=is_ragged)
def lengths_ignored(launch: Launch) -> Tensors:
    return launch.mistaken(ragged=False)


@fault("rnn", when=is_ragged)
def final_state_taken_past_the_length(launch: Launch) -> Tensors:
    return launch.mistaken("hn", ragged=False)


@fault("rnn", when=is_ragged)
def output_not_zeroed_past_the_length(launch: Launch) -> Tensors:
    y = launch.right["y"].copy()
    for sample, length in enumerate(launch.case.lengths):
        y[length:, sample] = y[length - 1, sample]
    return {"y": y}


@fault("rnn", when=lambda case: not case.nobias)
def recurrent_bias_lost(launch: Launch) -> Tensors:
    return launch.losing(f"b_hh_{launch.case.sweeps - 1}", ...)


@fault("rnn", when=lambda case: case.mode == "gru" and not case.nobias)
def reset_gate_misses_the_bias(launch: Launch) -> Tensors:
    new = np.s_[-launch.case.h :]
    b_ih, b_hh = launch["b_ih_0"], launch["b_hh_0"]
    moved = overwritten(b_ih, new, (b_ih + b_hh)[new]), overwritten(b_hh, new, 0)
    return launch.given("y hn", b_ih_0=moved[0], b_hh_0=moved[1])


@fault("rnn", when=lambda case: case.mode == "lstm" and not case.nobias)
def forget_bias_of_one_added(launch: Launch) -> Tensors:
    bias, h = launch["b_ih_0"], launch.case.h
    bias[h : 2 * h] += 1
    return launch.given(b_ih_0=bias)


@fault("rnn", when=lambda case: case.mode == "lstm")
def initial_cell_state_ignored(launch: Launch) -> Tensors:
    return launch.losing("c0", ...)


@fault("rnn")
def gradient_of_the_final_state_ignored(launch: Launch) -> Tensors:
    return launch.losing("dhn", ...)


@fault("rnn")
def last_unit_does_not_recur(launch: Launch) -> Tensors:
    return launch.losing("w_hh_0", np.s_[:, -1], "y hn")


@fault("rnn")
def last_sequence_lost_in_the_weight_gradients(launch: Launch) -> Tensors:
    upstream = {n: overwritten(launch[n], np.s_[:, -1], 0) for n in launch.case.upstream_shapes}
    return launch.given(" ".join(f"d{n}" for n in launch.case.weight_shapes), None, **upstream)


@fault("rnn", when=lambda case: case.bidir)
def directions_swapped(launch: Launch) -> Tensors:
    return {"y": np.roll(launch.right["y"], launch.case.state_size, -1)}


@fault("rnn", types=("fp32",))
def tf32_in_the_recurrence(launch: Launch) -> Tensors:
    return launch.cutting(weights(launch, "w_hh"), TF32_BITS)


@fault("rnn", types=("fp32", "fp16"))
def weights_cut_to_bf16(launch: Launch) -> Tensors:
    return launch.cutting(weights(launch, "w_"), BF16_BITS)
