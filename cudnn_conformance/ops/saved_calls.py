"""The folder of a call that `watch` saved. docs/watch.md describes it.

The watched program's interpreter writes it, so this needs nothing but NumPy.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..cases import Case, CaseError, Shape, Tensors, is_folded
from ..cases.placements import Placed, Placement, Placements
from ..host.files import replacing
from . import parse_case
from .given import MOST_PRODUCTS

FORMAT = 1
CALL, ARRAYS = "call.json", "repro.npz"
MAX_CALL_BYTES = 2**20
MOST_EXTENT = 2**28  # a view of a larger buffer is given narrower gaps


@dataclass(frozen=True, eq=False)
class SavedCall:
    case: Case
    inputs: Tensors  # empty if there was no room, or the device was lost
    views: Placements
    earlier_views: Placements | None
    facts: dict[str, Any]  # what went wrong, and on what

    @property
    def view(self) -> Placed | None:
        has_one = self.views or self.earlier_views is not None
        return Placed.of(self.views, self.earlier_views) if has_one else None

    @property
    def arrays(self) -> Tensors:
        return prefixed("input", self.inputs) | prefixed("own", self.case.own)

    def cut_to(self, case: Case, from_the_end: bool) -> "SavedCall":
        """A corner of its values, for a smaller case."""
        if case == self.case:
            return self
        old, new = self.case.shapes, case.shapes
        inputs = {name: corner(self.inputs[name], new[name], from_the_end) for name in new}

        def refitted(views: Placements) -> Placements:
            kept = (name for name in views if len(new.get(name, ())) == len(old[name]))
            return {name: views[name].refitted(old[name], new[name]) for name in kept}

        earlier = self.earlier_views and refitted(self.earlier_views)
        views = refitted(self.views)
        return replace(self, case=case, inputs=inputs, views=views, earlier_views=earlier)


def prefixed(prefix: str, arrays: Tensors) -> Tensors:
    return {f"{prefix}_{name}": array for name, array in arrays.items()}


def corner(array: np.ndarray, shape: Shape, from_the_end: bool) -> np.ndarray:
    while array.ndim > len(shape):  # the shortest spatial axis goes
        array = array.take(-from_the_end, 2 + int(np.argmin(array.shape[2:])))
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size) - size * from_the_end, axis, mode="wrap")
    return array


def is_too_large(case: Case) -> bool:
    """For the reference, which has to solve it as it stands."""
    return case.products > MOST_PRODUCTS or is_folded(case)


def write_call(folder: Path, call: SavedCall, answers: Tensors) -> None:
    """The description comes last, so a folder that has one is whole."""
    if call.inputs:
        with replacing(folder / ARRAYS) as file:
            np.savez(file, **call.arrays, **answers)  # type: ignore[arg-type]

    def plain(views: Placements | None) -> Any:
        return views and {name: own._asdict() for name, own in views.items()}

    views = {"views": plain(call.views), "earlier_views": plain(call.earlier_views)}
    keys = call.facts | {"format": FORMAT, "case": call.case.id, **views}
    with replacing(folder / CALL) as file:
        file.write(json.dumps(keys, indent=2).encode() + b"\n")


def read_call(folder: Path, with_values: bool = True) -> SavedCall:
    """Raises a `CaseError`, or an `OSError`."""
    if not (folder / CALL).is_file():
        inner = next((f"; name one, such as {f.parent}" for f in folder.glob(f"*/{CALL}")), "")
        raise CaseError(f"{folder} is not a call that `watch` saved: it has no {CALL}{inner}")
    try:
        with (folder / CALL).open("rb") as file:
            keys = json.loads(file.read(MAX_CALL_BYTES))
        if keys["format"] != FORMAT:
            raise CaseError(f"it has the format {keys['format']!r}; this release reads {FORMAT}")
        case, earlier = parse_case(keys["case"]), keys["earlier_views"]
        views = placements_in(keys["views"], case)
        call = SavedCall(case, {}, views, earlier and placements_in(earlier, case), keys)
        return with_its_values(call, folder / ARRAYS) if with_values else call
    except CaseError as error:
        raise CaseError(f"{folder}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise CaseError(f"{folder / CALL} is damaged") from None


def placements_in(views: dict[str, Any], case: Case) -> Placements:
    found = {}
    for name, keys in views.items():
        own = Placement(tuple(keys["strides"]), keys["offset"], bool(keys["is_wide"]))
        if not all(type(step) is int and step >= 0 for step in (*own.strides, own.offset)):
            raise ValueError
        shape, own = case.shapes[name], own._replace(offset=own.offset % 256)
        found[name] = own.refitted(shape, shape) if own.extent(shape) > MOST_EXTENT else own
    return found


def with_its_values(call: SavedCall, path: Path) -> SavedCall:
    if not path.is_file():
        raise CaseError(f"it has no values; --case {call.case} runs its shape on drawn ones")
    try:
        with np.load(path) as saved:
            inputs = {name: saved[f"input_{name}"] for name in call.case.shapes}
            own = {name[4:]: saved[name] for name in saved if name.startswith("own_")}
    except (ValueError, KeyError, EOFError, TypeError, BadZipFile):
        raise CaseError(f"{ARRAYS} is damaged, or lacks an input") from None
    for name, shape in call.case.shapes.items():
        if inputs[name].shape != shape or inputs[name].dtype.kind not in "fb":
            raise CaseError(f"{name} in {ARRAYS} is not an array of floats with the shape {shape}")
    return replace(call, case=call.case.with_own(own), inputs=inputs)
