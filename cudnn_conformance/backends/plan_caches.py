"""Which cases TensorFlow's plan caches would take for each other. Those get different workers."""

from collections.abc import Hashable

from ..cases import Case
from ..ops.conv.case import Conv


class Lanes:
    def __init__(self) -> None:
        self.groups_seen: dict[Hashable, list[int]] = {}

    def of(self, case: Case) -> int:
        """It finds a plan by shape and type alone, so fp32 would inherit a TF32 plan."""
        return 2 * self.by_groups(case) + case.precision.allows_tf32 if case.convolves else 0

    def by_groups(self, case: Case) -> int:
        """For a 3-D forward convolution it also leaves the groups out."""
        if not (isinstance(case, Conv) and case.rank == 3):
            return 0
        # The forward convolution is a transposed case's data gradient. The layout, size and
        # padding stay out, as cases that differ in them can still reach cuDNN alike.
        channels = (case.windowed_shape[1], case.filter_shape[0])
        windows = (case.kernel, case.stride, case.dilation, case.space_and_positions[1])
        seen = self.groups_seen.setdefault((case.n, channels, windows, case.dtype), [])
        if case.groups not in seen:
            seen.append(case.groups)
        return seen.index(case.groups)
