"""The sampler of cuDNN's spatial transformer."""

from ...cases import Tensors
from ...libcudnn import Engine, logged_name
from ...libcudnn.binding import DATA_TYPES, Descriptor, ints
from ...libcudnn.constants import Sampler
from ...ops.gridsample.case import GridSample
from ..common import Passes, Repeatable
from ..direct import USUAL_MEMORY, Memory
from .library import call, cudnn, overwriting
from .memory import Arena
from .tensors import Form, Tensor


def engines(*_: object) -> list[Engine]:
    return [Engine(logged_name(Sampler.BILINEAR))]


def run(
    case: GridSample, inputs: Tensors, memory: Memory = USUAL_MEMORY, engine: Engine | None = None
) -> Passes:
    arena, storage = Arena(memory), case.precision.storage

    def upload(name: str) -> Tensor:
        is_image = name != "grid"  # which has no descriptor, and so no strides
        layout = (is_image and case.channels_last, is_image and memory.padded, memory.alignment)
        return arena.tensor(name, inputs[name], Form(inputs[name].shape, storage, *layout))

    x, grid, dy = map(upload, ("x", "grid", "dy"))
    y, dx, dgrid = arena.output("y", dy), arena.output("dx", x), arena.output("dgrid", grid)
    sampler = Descriptor(cudnn(), "SpatialTransformer")
    settings = (Sampler.BILINEAR, DATA_TYPES[storage.name], len(y.shape), ints(y.shape))
    cudnn().call("cudnnSetSpatialTransformerNdDescriptor", sampler, *settings)
    one, zero = overwriting(case)

    def passes() -> Passes:
        call("cudnnSpatialTfSamplerForward", sampler, one, *x.described, grid, zero, *y.described)
        yield arena.fetch(y)
        call(
            "cudnnSpatialTfSamplerBackward",
            *(sampler, one, *x.described, zero, *dx.described),
            *(one, *dy.described, grid, zero, dgrid),
        )
        yield arena.fetch(dx, dgrid)

    return Repeatable(passes, arena.scratch_bytes)
