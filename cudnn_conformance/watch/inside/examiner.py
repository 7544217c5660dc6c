"""Whose fault a call's results are: nobody's, the program's or cuDNN's."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ...cases import Case
from ...cases.placements import Placements
from ...libcudnn import Call as Work
from ...libcudnn.status import status_of
from ...numerics import Kind
from ...ops.given import MOST_PRODUCTS
from ...ops.saved_calls import is_too_large
from ..tally import MOST_CASES, Event, Tally
from .calls import Call
from .comparing import Comparer, Comparison, input_that_is_not_finite
from .hearing import allowance_of, heard, pass_of, work_on
from .kernels import present
from .pending import Waiting
from .saving import Shelf, first_line

MAY_HAVE_CHANGED = "its inputs may have changed before it could be examined"


@dataclass
class Examiner:
    comparer: Comparer
    shelf: Shelf
    tally: Tally
    first_views: dict[tuple[str, Case], Placements] = field(default_factory=dict)

    def meet(self, call: Call) -> None:
        """PyTorch may keep the plan of this call for later ones, whose tensors lie otherwise."""
        self.tally.meet(call.read.case.id)
        if len(self.first_views) < MOST_CASES:
            self.first_views.setdefault((call.kernel.operator, call.read.case), call.views)

    def earlier_views(self, call: Call) -> Placements | None:
        first = self.first_views.get((call.kernel.operator, call.read.case))
        return None if first == call.views else first

    def came_from_the_program(self, call: Call) -> bool:
        if name := input_that_is_not_finite(call):
            self.tally.note(Event.CAME_IN, f"{name} of {call.read.case}")
        return name is not None

    def judged(self, call: Call, outputs: Any) -> tuple[Comparison, list[Work]]:
        comparison = self.comparer.compare(call, outputs)
        if not comparison.flaws:
            return comparison, []
        work = heard(call)
        return self.comparer.compare(call, outputs, allowance_of(call, work)), work

    def examine(self, call: Call, outputs: Any) -> Event:
        """For finite inputs."""
        comparison, work = self.judged(call, outputs)
        self.tally.note(Event.RECOMPUTED)
        if comparison.flaws:
            self.report(call, outputs, comparison, work)
            return Event.BAD
        if comparison.has_overflowed:
            self.tally.note(Event.OVERFLOW, call.read.case.id)
            return Event.OVERFLOW
        return Event.RECOMPUTED

    def explains(self, waiting: Waiting, outputs: Any, is_first: bool) -> bool:
        """Of a call with a result that was not finite. `outputs` is None if they are gone.

        The first such call of a step is where the trouble began; later ones mostly inherit it.
        """
        call = waiting.signature.call_on(waiting.inputs)
        if not waiting.is_in_memory:
            return not is_first or self.gives_up(call.kernel.operator, MAY_HAVE_CHANGED)
        is_intact = outputs is not None or waiting.is_intact
        if is_first and not is_intact and input_that_is_not_finite(call):
            return self.gives_up(call.read.case, MAY_HAVE_CHANGED)
        if self.came_from_the_program(call):
            return True
        if not call.read.recompute and call.read.case.products > MOST_PRODUCTS:
            return self.gives_up(call.read.case, "it is too large for the reference")
        if outputs is not None:
            self.examine(call, outputs)
            return True
        if not call.may_be_repeated:
            return self.gives_up(call.read.case, "it could not be made again")
        event = self.examine(call, again := call.again())
        results = present(**call.read.results(again))
        # A loss can rightly be infinite, and a sum of huge values too.
        is_finite = all(own.sum(dtype=torch.float32).isfinite() for own in results.values())
        if event is not Event.RECOMPUTED or not is_finite:
            return True
        if not is_intact:
            return self.gives_up(call.read.case, MAY_HAVE_CHANGED)
        self.report_lost_results(call, again, [*results][min(waiting.place, len(results) - 1)])
        return True

    def gives_up(self, what: object, why: str) -> bool:
        self.tally.note(Event.UNEXPLAINED, why=f"{what} gave NaN or infinity, but {why}")
        return False

    def report(
        self, call: Call, outputs: Any, comparison: Comparison, work: list[Work], remark: str = ""
    ) -> None:
        case, (name, (kind, reason)) = call.read.case, next(iter(comparison.flaws.items()))
        self.tally.note(Event.BAD)
        if not (place := self.shelf.place_for(case, f"{name}-{kind}")):
            return
        facts = {"kind": kind, "pass": pass_of(case, name), "tensor": name}
        facts |= {"reason": reason + remark, "watched_case": case.id}
        call, outputs, work = self.narrowed(call, outputs, work, name)
        pins = [f"{own.operation}:{own.engine}" for own in work_on(call.read.case, name, work)]
        shape = call.results(outputs)[name].shape
        answers = partial(self.comparer.answers, call, name, shape, allowance_of(call, work))
        engine = {"engine": pins[0] if pins else None}
        self.shelf.put(place, call, self.earlier_views(call), facts | engine, answers)

    def narrowed(
        self, call: Call, outputs: Any, work: list[Work], name: str
    ) -> tuple[Call, Any, list[Work]]:
        """To a part of its batch that fails too, until it is small enough to save and to solve."""
        case = call.read.case
        if call.may_be_repeated and (is_too_large(case) or not self.shelf.has_room_for(case)):
            for half in call.halves():
                comparison, its_work = self.judged(half, again := half.again())
                if name in comparison.flaws:
                    return self.narrowed(half, again, its_work, name)
        return call, outputs, work

    def report_lost_results(self, call: Call, outputs: Any, name: str) -> None:
        """They were not finite, and are no more to be seen. `outputs` has their shapes."""
        words = f"{name} was not finite, though its inputs are finite"
        comparison = Comparison({name: (Kind.NOT_FINITE, words)}, False)
        self.report(call, outputs, comparison, heard(call), "; the same call was then right")

    def report_error(self, call: Call, error: BaseException) -> None:
        case, is_backward = call.read.case, "backward" in call.kernel.operator
        self.tally.note(Event.BAD)
        if place := self.shelf.place_for(case, Kind.ERROR):
            facts = {"kind": Kind.ERROR, "pass": case.passes[is_backward], "tensor": None}
            facts |= {"reason": first_line(error), "watched_case": case.id, "engine": None}
            status = {"status": status_of(str(error), (), "")}
            self.shelf.put(place, call, self.earlier_views(call), facts | status)
