"""The type and layout in which a case reached cuDNN. A framework may convert either on the way."""

from functools import cache
from typing import NamedTuple

from ..ops import LAYOUTS
from .schema import Record


class Form(NamedTuple):
    dtype: str
    layout: str | None


def named_form(record: Record) -> Form:
    """An id ends in its type, and then in its layout if it has one."""
    *_, before, last = f"-{record.case}".split("-")
    return Form(before, last) if last in LAYOUTS else Form(last, None)


def forms_of(record: Record) -> frozenset[Form]:
    """The id's stands in for what the log does not tell."""
    if record.op is None:
        return frozenset()
    heard = {(c.dtype, c.layout) for proof in record.passes.values() for c in proof.calls}
    return completed(frozenset(heard or [(None, None)]), named_form(record))


@cache
def completed(heard: frozenset[tuple[str | None, str | None]], named: Form) -> frozenset[Form]:
    in_the_log = "fp32" if named.dtype == "tf32" else named.dtype
    return frozenset(
        Form(dtype if dtype and dtype != in_the_log else named.dtype, layout or named.layout)
        for dtype, layout in heard
    )


def conversions_of(record: Record) -> set[str]:
    pairs = (zip(named_form(record), form, strict=True) for form in forms_of(record))
    return {f"{named} to {given}" for pair in pairs for named, given in pair if named != given}
