"""The trials of an attention, and what they cost."""

from dataclasses import dataclass, field, replace
from hashlib import sha1

from ...cases import Effort, Tensors
from ...numerics import AnsweredTrial, Assignment, Problem, Trial, generator
from .bounds import answers_and_bounds
from .case import Attention
from .dropout import rates

BYTES_PER_ELEMENT = 100


@dataclass(frozen=True)
class DropoutTrial(Trial):
    """It can be solved only once the backend has sent `keep`, the weights that it kept."""

    case: Attention
    by_mask: dict[bytes, Trial] = field(default_factory=dict)

    @property
    def judged(self) -> set[str]:
        return {"y", "dq", "dk", "dv", "keep"}

    def as_run(self, results: Tensors) -> tuple[Trial, Tensors]:
        results = dict(results)
        keep = results.pop("keep")
        found, right, bound = rates(self.case, self.inputs, keep)
        if (digest := sha1(keep.tobytes()).digest()) not in self.by_mask:
            problem = replace(self.problem, inputs=self.inputs | {"keep": keep})
            answers, bounds = answers_and_bounds(self.case, problem)
            answers["dropout_rates"], bounds["dropout_rates"] = right, bound
            self.by_mask.clear()
            self.by_mask[digest] = AnsweredTrial(self.inputs, problem, bounds, answers)
        return self.by_mask[digest], results | {"dropout_rates": found}


def attention_trials(given: Assignment) -> tuple[Trial, ...]:
    """The inputs stay in their own type, as the reference widens them block by block."""
    case, trials = given.case, list[Trial]()
    for fill in given.fills:
        inputs = given.inputs(fill)
        problem = Problem(fill, inputs, given.solve, generator(case, "noise", given.seed))
        if case.dropout:
            trials.append(DropoutTrial(inputs, problem, {}, case))
        else:
            answers, bounds = answers_and_bounds(case, problem)
            trials.append(AnsweredTrial(inputs, problem, bounds, answers))
    return tuple(trials)


def attention_effort(case: Attention) -> Effort:
    tensors = sum(case.sizes.values()) - case.logits * bool(case.dropout)
    host_bytes = BYTES_PER_ELEMENT * tensors + 16 * case.logits * bool(case.dropout)
    part = f"one query in {case.stretch}" if case.is_sampled else None
    return Effort(case.products, case, case.products_over(case.solved_queries), host_bytes, part)
