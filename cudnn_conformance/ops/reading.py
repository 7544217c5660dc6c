"""What the ops share in making a case of what cuDNN or a framework printed."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..cases import Case, CaseError, Padding, Shape
from ..cases.folding import judgeable
from ..libcudnn.described import LOGGED_TYPES, Described, layout_of


class Inexpressible(Exception):
    """Names work that no case id stands for."""


class Mismatch(Inexpressible):
    """Says which parts of a shape do not fit each other."""


def type_of(what: str, *names: str) -> str:
    if odd := [name for name in names if name not in LOGGED_TYPES]:
        raise Inexpressible(f"{what} in {odd[0].lower()}")
    return LOGGED_TYPES[names[0]]


@lru_cache(maxsize=2**14)
def valid(kind: type[Case], **fields: Any) -> Case:
    try:
        return judgeable(kind(**fields))
    except CaseError as error:
        raise Inexpressible(f"a {kind.op} that no id allows: {error}") from None


@lru_cache(maxsize=2**14)
def with_tf32(case: Case, allowed: bool = True) -> Case:
    return replace(case, dtype="tf32") if allowed and case.dtype == "fp32" else case


def evenly(pad: Shape) -> Padding:
    return tuple(zip(pad, pad, strict=True))


class Work(NamedTuple):
    case: Case
    pass_name: str
    remarks: tuple[str, ...] = ()  # how the call differed from the case
    # The graph API is not told whether TF32 is allowed; only the engine that ran can show it.
    on_tensor_cores: bool | None = None


def spatial_fields(what: str, x: Described) -> dict[str, object]:
    n, c, *size = x.shape
    form = {"dtype": type_of(what, x.dtype), "layout": layout_of(x)}
    return {"n": n, "c": c, "size": tuple(size), **form}


def when(**remarks: bool) -> tuple[str, ...]:
    return tuple(remark for remark, holds in remarks.items() if holds)
