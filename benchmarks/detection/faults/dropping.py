"""Faults of the dropout between an RNN's layers, planted in the reference's masks."""

from functools import partial
from typing import Any

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.rnn.dropout import kept_in
from reference.rnn import rnn

from .planting import Launch, fault

dropping = partial(fault, "rnn-dropout")


def solved(launch: Launch, keep: np.ndarray, **changes: Any) -> Tensors:
    masks = [keep, *[True] * (launch.case.layers - 2)]
    given: dict[str, Any] = {name: launch[name] for name in launch.inputs}
    return rnn(**given | launch.case.parameters | changes | {"masks": masks})


def with_that_mask(launch: Launch, keep: np.ndarray) -> Tensors:
    results = solved(launch, keep)
    return results | kept_in(results["y"])


def another_mask(launch: Launch) -> np.ndarray:
    return np.roll(launch.right["keep"], 1, axis=2)


@dropping()
def nothing_dropped(launch: Launch) -> Tensors:
    return with_that_mask(launch, np.ones_like(launch.right["keep"]))


@dropping()
def a_tenth_more_dropped(launch: Launch) -> Tensors:
    keep = launch.right["keep"]
    return with_that_mask(launch, keep & (launch.rng.random(keep.shape) > 0.1))


@dropping()
def one_mask_for_all_steps(launch: Launch) -> Tensors:
    keep = launch.right["keep"]
    return with_that_mask(launch, np.broadcast_to(keep[0], keep.shape))


@dropping()
def last_unit_always_dropped(launch: Launch) -> Tensors:
    keep = launch.right["keep"]
    return with_that_mask(launch, keep & (np.arange(keep.shape[2]) < keep.shape[2] - 1))


@dropping()
def kept_units_not_scaled(launch: Launch) -> Tensors:
    return solved(launch, launch.right["keep"], dropout=0)


@dropping()
def another_mask_going_back(launch: Launch) -> Tensors:
    return {"dx": solved(launch, another_mask(launch))["dx"]}


@dropping(when=lambda case: case.layers == 2 and case.mode != "relu")
def weight_gradient_sees_what_was_dropped(launch: Launch) -> Tensors:
    name = f"dw_ih_{launch.case.sweeps - 1}"
    return {name: solved(launch, np.ones_like(launch.right["keep"]))[name]}


@dropping()
def seed_does_not_repeat(launch: Launch) -> Tensors:
    return solved(launch, another_mask(launch))
