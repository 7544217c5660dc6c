"""The trials of an attention, and what they cost."""

from functools import partial

from ...cases import Effort
from ...numerics import AnsweredTrial, Assignment, Problem, Trial, generator
from ...numerics.dropout import DropoutTrial
from .bounds import answers_and_bounds
from .case import Attention
from .dropout import rates

BYTES_PER_ELEMENT = 100
RESULTS = frozenset({"y", "dq", "dk", "dv"})


def attention_trials(given: Assignment) -> tuple[Trial, ...]:
    """The inputs stay in their own type, as the reference widens them block by block."""
    case, trials = given.case, list[Trial]()
    for fill in given.fills:
        inputs = given.inputs(fill)
        problem = Problem(fill, inputs, given.solve, generator(case, "noise", given.seed))
        if case.dropout:
            solve, statistics = partial(answers_and_bounds, case), partial(rates, case, inputs)
            trials.append(DropoutTrial(inputs, problem, {}, RESULTS, solve, statistics))
        else:
            answers, bounds = answers_and_bounds(case, problem)
            trials.append(AnsweredTrial(inputs, problem, bounds, answers))
    return tuple(trials)


def attention_effort(case: Attention) -> Effort:
    tensors = sum(case.sizes.values()) - case.logits * bool(case.dropout)
    host_bytes = BYTES_PER_ELEMENT * tensors + 16 * case.logits * bool(case.dropout)
    part = f"one query in {case.stretch}" if case.is_sampled else None
    return Effort(case.products, case, case.products_over(case.solved_queries), host_bytes, part)
