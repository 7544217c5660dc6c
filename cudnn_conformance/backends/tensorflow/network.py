"""Whole networks, a layer at a time."""

from functools import partial

from ..layers import layer_by_layer

run = partial(layer_by_layer, __package__)
