"""A network's inputs and bounds, from those of its layers."""

import math

from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem, simulated
from ...numerics.fills import values
from ..conv.case import Conv
from ..op import op_of
from .case import Network, Tanh


def draw_network(case: Network, fill: Fill, rng: Generator) -> Tensors:
    tensors = {name: values(case.shapes[name], fill, rng) for name in ("x", "dy")}
    for number, layer in case.numbered:
        own = {} if isinstance(layer, Tanh) else op_of(layer).draw(layer, fill, rng)
        if isinstance(layer, Conv):
            own["w"] /= math.sqrt(layer.sum_lengths["y"])  # or the next tanh would saturate
        tensors |= case.in_layer(number, own)
    return tensors


def network_bounds(case: Network, problem: Problem) -> Bounds:
    """A layer's result errs by its rounding, and by that of its longest sum."""
    convolutions = (layer for layer in case.layers if isinstance(layer, Conv))
    terms = max((max(layer.sum_lengths.values()) for layer in convolutions), default=0)
    summing = case.precision.accumulator.unit * math.sqrt(terms) / 3  # as a deviation
    return simulated(case, problem, case.precision.product_unit + summing)
