"""One folder an op, each with an `OP`. This is their registry, and what goes through it."""

import pkgutil

from ..cases import Case, Effort, Tensors
from ..cases.grammar import read_id
from ..numerics import Fill, Reference, Trial
from ..numerics.planted import with_planted_values
from .op import Op, calls_for, op_of, unproven, workload_named

__all__ = ["OPS", "Op", "calls_for", "op_of", "unproven"]

FOUND = [workload_named(module.name) for module in pkgutil.iter_modules(__path__) if module.ispkg]
OPS = {
    op.case_type.op: op
    for op in sorted((op for op in FOUND if isinstance(op, Op)), key=lambda op: op.place)
}
CASE_TYPES = {name: op.case_type for name, op in OPS.items()}
LAYOUTS = tuple(dict.fromkeys(name for kind in CASE_TYPES.values() for name in kind.layouts))


def parse_case(text: str) -> Case:
    return read_id(text, CASE_TYPES)


def effort(case: Case) -> Effort:
    return op_of(case).effort(case)


def make_inputs(case: Case, fill: Fill, seed: int) -> Tensors:
    return op_of(case).assignment(case, dict, seed).inputs(fill)


def trials_of(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    return op_of(case).trials(op_of(case).assignment(case, reference, seed))


def planted_trials(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    usual = trials_of(case, reference, seed)
    return with_planted_values(case, usual, seed, OPS[case.op].non_finite(case))
