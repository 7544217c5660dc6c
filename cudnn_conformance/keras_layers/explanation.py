"""A survey of a model, in words."""

from collections.abc import Iterator, Sequence

from .criteria import KERAS_VERSION, Mask, obstacles, reverses_outputs
from .survey import Recurrent, Survey

MASKS = {Mask.PRESENT: ", with a mask from {}", Mask.POSSIBLE: ", perhaps with a mask from {}"}
REVERSED = (
    f"Keras {KERAS_VERSION} then returns the steps of a backward sequence in the wrong order. "
    "Fix: set use_cudnn=False"
)
FOOTNOTE = (
    f"By the rules of Keras {KERAS_VERSION}, on a GPU. It does not save use_cudnn: "
    'a layer built with use_cudnn=False is off cuDNN, and loads as "auto".'
)


def explanation(found: Survey, backends: Sequence[str]) -> Iterator[str]:
    for layer in found.recurrent.values():
        yield from about_layer(layer, backends)
        yield ""
    for names, kind in found.subclassed.items():
        what = "/".join(names) or "The model"
        yield f"{what} is subclassed ({kind}): layers that its code creates are not in the config."
    if found.recurrent:
        yield FOOTNOTE
    elif found.subclassed:
        yield "The config shows no recurrent layer."
    else:
        yield "The model has no recurrent layer."


def about_layer(layer: Recurrent, backends: Sequence[str]) -> Iterator[str]:
    mask = MASKS.get(layer.masked.mask, "").format(layer.masked.source)
    yield f"{layer.name} ({layer.kind}){mask}"
    alike: dict[tuple[str, ...], list[str]] = {}
    for backend in backends:
        alike.setdefault(tuple(outlook(layer, backend)), []).append(backend)
    for (path, *details), names in alike.items():
        yield f"  {', '.join(names)}: {path}"
        yield from (f"    {detail}" for detail in details)


def outlook(layer: Recurrent, backend: str) -> Iterator[str]:
    """The path that a layer takes, then the reasons."""
    in_the_way = obstacles(layer.kind, layer.config, layer.masked.mask, backend)
    is_off = any(obstacle.certain for obstacle in in_the_way)
    yield "off cuDNN" if is_off else "on cuDNN, with conditions" if in_the_way else "on cuDNN"
    yield from (f"{obstacle.reason}. Fix: {obstacle.fix}" for obstacle in in_the_way)
    if not is_off and not layer.fused and reverses_outputs(layer.kind, layer.config, backend):
        yield REVERSED
