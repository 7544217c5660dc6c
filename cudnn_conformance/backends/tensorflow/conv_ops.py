"""The three ops of one convolution, with the padding that they cannot do themselves."""

from typing import Any

import tensorflow as tf
from tensorflow import Tensor

from ...cases import Padding, Shape
from ...ops.conv.case import Conv
from ..layouts import in_layout, pads_like_same, split_padding
from .indexing import has_overflowing_tensor
from .spatial import cropped, data_format, padded


class ConvOps:
    """For a transposed case, these are the ops of the convolution that it transposes."""

    def __init__(self, case: Conv) -> None:
        self.case = case
        self.channels, size = case.windowed_shape[1], case.windowed_shape[2:]
        padding, self.copy_pad = share_padding(case, size, case.window_pad)
        self.size = tuple(s + sum(sides) for s, sides in zip(size, self.copy_pad, strict=True))
        self.attributes = {
            "strides": in_layout(case, 1, 1, case.stride),
            "dilations": in_layout(case, 1, 1, case.dilation),
            "data_format": data_format(case),
            **padding,
        }

    @property
    def is_matrix_product(self) -> bool:
        pointwise = {*self.case.kernel, *self.case.stride, *self.case.dilation} == {1}
        one_window = self.case.kernel == self.size and self.attributes["padding"] == "VALID"
        return self.case.groups == 1 and (pointwise or one_window)

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        x = padded(self.case, x, self.copy_pad)
        if self.case.rank == 2:
            return tf.raw_ops.Conv2D(input=x, filter=w, **self.attributes)
        if not tf.executing_eagerly():
            # Tracing infers this op's shape with two dilations swapped, so it is given no sizes.
            x = tf.raw_ops.PlaceholderWithDefault(input=x, shape=[None] * 5)
        return tf.raw_ops.Conv3D(input=x, filter=w, **self.attributes)

    def input_gradient(self, w: Tensor, dy: Tensor) -> Tensor:
        raw = tf.raw_ops
        op = raw.Conv3DBackpropInputV2 if self.case.rank == 3 else raw.Conv2DBackpropInput
        sizes = in_layout(self.case, self.case.n, self.channels, self.size)
        dx = op(input_sizes=sizes, filter=w, out_backprop=dy, **self.attributes)
        return cropped(self.case, dx, self.copy_pad)

    def filter_gradient(self, x: Tensor, w: Tensor, dy: Tensor) -> Tensor:
        raw = tf.raw_ops
        op = raw.Conv3DBackpropFilterV2 if self.case.rank == 3 else raw.Conv2DBackpropFilter
        x = padded(self.case, x, self.copy_pad)
        return op(input=x, filter_sizes=list(w.shape), out_backprop=dy, **self.attributes)


def share_padding(case: Conv, size: Shape, pad: Padding) -> tuple[dict[str, Any], Padding]:
    """The ops' padding attributes, and what is left for a padded copy."""
    if case.rank == 2:
        both, rest = split_padding(pad)
        sides = [side for side in in_layout(case, 0, 0, both) for _ in range(2)]
        return {"padding": "EXPLICIT", "explicit_paddings": sides}, rest
    if has_overflowing_tensor(case) and any(before != after for before, after in pad):
        return {"padding": "VALID"}, pad  # the ops would pad a copy themselves
    if min(map(min, pad)) >= 0 and pads_like_same(size, case.span, case.stride, pad):
        return {"padding": "SAME"}, ((0, 0),) * case.rank
    return {"padding": "VALID"}, pad
