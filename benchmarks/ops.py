"""The tiers of all ops, as one list."""

from importlib import import_module

from cudnn_conformance.cases import Case
from cudnn_conformance.ops import OPS


def tier(name: str) -> list[Case]:
    tiers = (import_module(f"suites.cases.{op}").cases for op in OPS)
    return list(dict.fromkeys(case for cases in tiers for case in cases(name)))
