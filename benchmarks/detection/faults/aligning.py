"""Faults of the CTC loss. Most are planted in the reference, which can be given other labels."""

from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from cudnn_conformance.cases import Tensors
from reference.ctc import ctc

from .planting import FP16_BITS, Launch, fault, overwritten

aligning = partial(fault, "ctc")


def solved(launch: Launch, **changes: Any) -> Tensors:
    return ctc(launch["x"], launch["dy"], **launch.case.parameters | changes)


@aligning()
def repeated_labels_merged(launch: Launch) -> Tensors:
    merged = [[label for label, _ in groupby(own)] for own in launch.case.targets]
    return solved(launch, targets=merged)


@aligning()
def last_label_lost(launch: Launch) -> Tensors:
    return solved(launch, targets=[own[:-1] for own in launch.case.targets])


@aligning(when=lambda case: case.c > 256)
def labels_cut_to_a_byte(launch: Launch) -> Tensors:
    return solved(launch, targets=[[label % 256 for label in own] for own in launch.case.targets])


@aligning(when=lambda case: case.ragged)
def steps_past_the_length_counted(launch: Launch) -> Tensors:
    return solved(launch, lengths=[launch.case.t] * launch.case.n)


@aligning(when=lambda case: case.zeroinf)
def infinity_not_zeroed(launch: Launch) -> Tensors:
    return launch.mistaken("y", zeroinf=False)


@aligning(when=lambda case: case.too_short and not case.zeroinf)
def impossible_labels_cost_nothing(launch: Launch) -> Tensors:
    return launch.mistaken("y", zeroinf=True)


@aligning()
def blank_is_the_last_class(launch: Launch) -> Tensors:
    return launch.given("y", x=np.roll(launch["x"], 1, axis=2))


@aligning()
def last_step_has_no_gradient(launch: Launch) -> Tensors:
    return {"dx": overwritten(launch.right["dx"], -1, 0)}


@aligning()
def dy_ignored(launch: Launch) -> Tensors:
    return launch.given("dx", dy=np.ones(launch.case.n))


@aligning()
def logits_rounded_to_fp16(launch: Launch) -> Tensors:
    return launch.cutting(["x"], FP16_BITS)
