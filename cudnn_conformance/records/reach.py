"""Whether a program meets a failure by default, or has to ask for it."""

from collections.abc import Iterable
from enum import StrEnum

from ..numerics import Kind
from ..ops import parse_case
from .keys import DIRECT_BACKEND
from .schema import Record
from .symptoms import Symptom

ASKED_FOR = {"find", "deterministic"}
UNEVEN = "uneven_padding"  # which no framework hands on to cuDNN


class Reach(StrEnum):
    """From the widest."""

    DEFAULT = "default"
    REQUEST = "request"  # in a direct call, or under a setting
    SWEEP = "sweep"


def has_default_settings(record: Record) -> bool:
    is_asked = record.by_default is False or ASKED_FOR & {*record.variant.split(",")}
    return record.backend != DIRECT_BACKEND and not is_asked


def met_by_default(record: Record, symptom: Symptom, of_its_case: Iterable[Record]) -> list[str]:
    """In which frameworks. Only a direct call has guard bands, so there the engine has to tell."""
    if has_default_settings(record):
        return [record.backend]
    if symptom.kind is not Kind.OUTSIDE_BUFFER or record.suite != record.op:
        return []
    usual = (own for own in of_its_case if has_default_settings(own))
    alike = (own for own in usual if symptom.engine in own.pins())
    return sorted({own.backend for own in alike if makes_the_same_call(own, record, symptom)})


def makes_the_same_call(framework: Record, direct: Record, symptom: Symptom) -> bool:
    """An engine does other work when it is asked for fewer gradients."""
    case = parse_case(direct.case)
    gradients = {f"d{name}" for name in case.gradient_passes.get(symptom.pass_name or "", ())}
    left_out = direct.share_of_bound.keys() - framework.share_of_bound.keys()
    return not (case.value_of(UNEVEN) or gradients & left_out)


def reach_of(record: Record, symptom: Symptom, frameworks: list[str]) -> Reach:
    is_swept = symptom.swept and record.suite != "selection"
    return Reach.DEFAULT if frameworks else Reach.SWEEP if is_swept else Reach.REQUEST
