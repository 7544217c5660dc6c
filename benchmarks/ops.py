"""The ops: their references, and their tiers as one list."""

from importlib import import_module

from cudnn_conformance.cases import Case
from cudnn_conformance.numerics.rounding import Reference
from cudnn_conformance.ops import OPS

REFERENCES: dict[str, Reference] = {
    name: getattr(import_module(f"reference.{name}"), name) for name in OPS
}


def tier(name: str) -> list[Case]:
    tiers = (import_module(f"suites.cases.{op}").cases for op in OPS)
    return list(dict.fromkeys(case for cases in tiers for case in cases(name)))
