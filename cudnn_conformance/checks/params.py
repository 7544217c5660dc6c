"""Checks on input at and past the edge of what is valid. After each, a valid case must pass."""

import re
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case
from ..cases.views import Sliced, Viewed
from ..numerics import Fill, Kind, Problem, Trial, Verdict, generator
from ..ops import trials_of
from ..workers import allocation
from ..workers.messages import Execution, Fault, Invocation, Job
from ..workers.worker import Worker
from .base import Check, Context
from .judge import Judgement, judge

INVALID_CALLS = "cudnn_conformance.backends.cupy.invalid_calls"
REJECTIONS = ("CUDNN_STATUS_BAD_PARAM", "CUDNN_STATUS_NOT_SUPPORTED")
BREAKDOWN = re.compile(r"CUDA error|CUDA_ERROR_|INTERNAL|\.execute\(")


@dataclass(frozen=True)
class ParamsCheck(Check):
    """`case` is the valid one."""

    suite = "params"
    may_be_compiled_ahead = False

    label: str

    @property
    def name(self) -> str:
        return self.label

    def then_a_valid_case(self, first: Judgement, worker: Worker, context: Context) -> Judgement:
        valid = super().attempt(worker, context)
        if valid.failed:
            valid.reasons.append(f"That was the next valid case, {self.case}")
            return valid
        worker.has_raised = False
        return first


@dataclass(frozen=True)
class Refusal(ParamsCheck):
    """cuDNN, called directly, refuses an invalid call with its documented status."""

    status: str

    def applies_to(self, backend: str) -> bool:
        return backend == "cupy"

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        call = Invocation(INVALID_CALLS, self.label.replace("-", "_"))
        answer = worker.ask(call, context.timeout)
        failure = Judgement()
        if not isinstance(answer, Fault):
            failure.fail(Kind.BROKEN_PROMISE, None, f"cuDNN accepted it; expected {self.status}")
            return failure
        if not (answer.status or "").startswith(self.status) or worker.closed:
            verdict = answer.verdict if worker.closed else Verdict.ERROR
            message = f"expected {self.status}: {answer.message}"
            failure.end_with(replace(answer, verdict=verdict, message=message), None)
            return failure
        refused = Judgement(fault=answer, reasons=[f"refused: {answer.message}"])
        refused.proven = dict.fromkeys(self.case.main_passes, True)  # cuDNN itself answered
        return self.then_a_valid_case(refused, worker, context)


@dataclass(frozen=True)
class Edge(ParamsCheck):
    """A framework gives the right answer or a clean exception, for fields that no id may have."""

    fields: dict[str, Any] = field(default_factory=dict, hash=False)
    undefined: tuple[str, ...] = ()  # results that have no right value

    def applies_to(self, backend: str) -> bool:
        return backend != "cupy"

    def edge_trial(self, context: Context) -> tuple[Case, Trial]:
        case = copy(self.case)
        vars(case).pop("out", None)
        vars(case).update(self.fields, id=self.label)
        if all(np.prod(shape) for shape in case.upstream_shapes.values()):
            return case, trials_of(case, self.reference, context.seed)[-1]
        return case, trial_without_output(case, context.seed)

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        case, trial = self.edge_trial(context)
        execution = worker.run(Job(case, [trial.inputs] * 2, may_refuse=True), context.timeout)
        for name in self.undefined:
            for tensors in (trial.expected, *(result.tensors for result in execution.passes)):
                tensors.pop(name, None)
        refusal = execution.fault if execution.fault and is_clean(execution.fault) else None
        if refusal:
            # What came back before the refusal must still be right.
            declined = replace(refusal, verdict=Verdict.UNSUPPORTED)
            execution = Execution(execution.passes, declined)
        judgement = judge(case, [trial] * 2, execution, on_gpu=context.gpu is not None)
        if judgement.failed:
            return judgement
        if refusal:
            judgement = Judgement(fault=refusal, reasons=[f"refused: {refusal.message}"])
        return self.then_a_valid_case(judgement, worker, context)


@dataclass(frozen=True)
class StridedView(Edge):
    def applies_to(self, backend: str) -> bool:
        return backend == "torch"  # the others would copy it

    def edge_trial(self, context: Context) -> tuple[Case, Trial]:
        trial = self.trials(context)[-1]
        view = Sliced("stepped", ("x", "dy"), step=2)
        return self.case, replace(trial, inputs=Viewed(trial.inputs, view))


def is_clean(fault: Fault) -> bool:
    """An exception that rejects the input, unlike one from a kernel that failed on it."""
    rejects = fault.status is None or fault.status.startswith(REJECTIONS)
    broke_down = BREAKDOWN.search(fault.message) or allocation.FAILED.search(fault.message)
    return fault.verdict is Verdict.ERROR and rejects and not broke_down


def trial_without_output(case: Case, seed: int) -> Trial:
    """Nothing depends on the inputs, so every gradient is zero."""
    inputs = {name: case.storage(name).rounded(np.ones(s)) for name, s in case.shapes.items()}
    zeros = {name[1:]: np.zeros(shape) for name, shape in case.upstream_shapes.items()}
    zeros |= {f"d{name}": np.zeros(shape) for name, shape in case.input_shapes.items()}
    problem = Problem(Fill.INTEGER, {}, partial(dict, zeros), generator(case, "noise", seed))
    return Trial(inputs, problem, dict.fromkeys(zeros, 0.0))
