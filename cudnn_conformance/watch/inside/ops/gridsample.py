"""Grid sampling."""

from ....ops.gridsample.case import GridSample
from ..kernels import Arguments, Kernel, Reading, by_place, layout_of, present, type_of


def read(call: Arguments) -> Reading | None:
    is_cudnns = hasattr(call, "self")
    if not is_cudnns and (call.interpolation_mode or call.padding_mode or not call.align_corners):
        return None
    x, grid = call.self if is_cudnns else call.input, call.grid
    size, out = tuple(x.shape[2:]), tuple(grid.shape[1:3])
    case = GridSample(
        n=len(x), c=x.shape[1], size=size, out=out, dtype=type_of(x), layout=layout_of(x)
    )
    inputs = present(x=x, grid=grid, dy=getattr(call, "grad_output", None))
    return Reading(case, inputs, by_place("dx", "dgrid") if "dy" in inputs else by_place("y"))


KERNELS = [
    Kernel(device, operator + ending, read, checked, ("self", "input", "grid", "grad_output"))
    for device, operator in (("CUDA", "cudnn_grid_sampler"), ("CPU", "grid_sampler_2d"))
    for ending, checked in (("", (0,)), ("_backward", (0, 1)))
]
