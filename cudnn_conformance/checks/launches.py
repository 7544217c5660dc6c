"""A case as programs launch it: in a CUDA graph, on streams, from threads, or compiled."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ..backends import BACKENDS
from ..backends.launching import Way
from ..cases import Case
from ..numerics import Reference, Trial, Verdict
from ..workers.messages import Fault, Launch
from ..workers.worker import Worker
from .admission import beyond_the_device
from .answers import Puzzle
from .base import Check, Context
from .judge import Judgement
from .launch_judge import Entrant, Total, failed_alone
from .views import DrawnFor

LEAST_ROUNDS, MOST_ROUNDS, BYTES_OF_ALL_ROUNDS = 2, 6, 2**26
ON_A_CPU_TOO = (Way.THREADS, Way.COMPILED)
# On a busy host, torch.compile takes two minutes to unroll a pooling window of 3 x 3 x 3.
COMPILING_SECONDS = 600


def on_changing_values(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    """At least two trials, or a launch that did nothing would look right."""
    trials = DrawnFor(None)(case, reference, seed)
    return trials if len(trials) > 1 else trials + DrawnFor(None)(case, reference, seed + 1)


trials_of_a_neighbour = lru_cache(maxsize=16)(on_changing_values)


@dataclass(frozen=True)
class LaunchCheck(Check):
    suite = "launches"
    may_be_compiled_ahead = False
    is_slow = True

    way: Way
    company: tuple[Check, ...]  # from which it takes the cases that run beside it
    # By backend, as finding out takes a new worker.
    without_its_twin: dict[str, Judgement] = field(default_factory=dict, compare=False)

    @property
    def variant(self) -> tuple[str, ...]:
        return (self.way.value,)

    @property
    def puzzle(self) -> Puzzle:
        return Puzzle(on_changing_values, self.case, self.reference)

    def applies_to(self, backend: str) -> bool:
        return self.way in BACKENDS[backend].ways

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        if self.sampled:
            return Judgement(Verdict.UNSUPPORTED, ["it is too large to be judged whole"])
        if not context.gpu and self.way not in ON_A_CPU_TOO:
            return Judgement(Verdict.UNSUPPORTED, ["a CPU has no CUDA graphs and no streams"])
        own = Entrant.after_a_run(self.case, self.trials(context), worker, context)
        if not own.is_fit:
            own.alone.reasons += ["That was an ordinary launch."] * own.alone.failed
            return own.alone
        if self.way is Way.COMPILED:
            return self.compiled(own, worker, context)
        twin = own.on_other_values("twin" if self.way is Way.GRAPH else own.name)
        # Two launches with dropout would draw from one generator, in an order of chance.
        entrants = [own] if own.is_random else [own, twin]
        for case, reference in self.neighbours(context):
            trials = trials_of_a_neighbour(case, reference, context.seed)
            other = Entrant.after_a_run(case, trials, worker, context)
            if other.alone.failed:
                return failed_alone(other)
            entrants += [other] * other.is_fit
        return self.launched(entrants, worker, context)

    def compiled(self, own: Entrant, worker: Worker, context: Context) -> Judgement:
        """A compiler may pass other strides, and yet be given the ordinary launch's plan."""
        judgement = self.launched([own], worker, context)
        if judgement.verdict is not Verdict.MISMATCH:
            return judgement
        if (name := worker.backend.name) not in self.without_its_twin:
            with closing(Worker(worker.backend, worker.settings, worker.gpu)) as fresh:
                self.without_its_twin[name] = self.launched([own], fresh, context)
        alone = self.without_its_twin[name]
        is_sound_alone = alone.verdict is Verdict.PASS and alone.calls == judgement.calls
        if is_sound_alone and self.launched([own], worker, context).failed:  # so not by chance
            judgement.blame_its_twin(self.case, "uncompiled")
        return judgement

    def neighbours(self, context: Context) -> list[tuple[Case, Reference]]:
        """Frameworks allow TF32 for a whole process, so they must agree with the case on that."""
        return [
            (other.case, other.reference)
            for other in self.company
            if other.case.precision.allows_tf32 == self.case.precision.allows_tf32
            and other.case != self.case
            and not beyond_the_device(other.case, context.gpu)
        ]

    def launched(self, entrants: list[Entrant], worker: Worker, context: Context) -> Judgement:
        rounds = min(max(BYTES_OF_ALL_ROUNDS // self.case.least_bytes, LEAST_ROUNDS), MOST_ROUNDS)
        request = Launch(self.way, [entrant.lane for entrant in entrants], rounds)
        total = Total(entrants, on_gpu=context.gpu is not None)
        grace = COMPILING_SECONDS if self.way is Way.COMPILED else 0
        for answer in worker.answers(request, context.timeout, each=True, grace=grace):
            if not isinstance(answer, Fault):
                total.add(answer)
            elif answer.verdict is Verdict.UNSUPPORTED and self.way in (Way.STREAMS, Way.THREADS):
                total.end_with(replace(answer, verdict=Verdict.ERROR))  # the same call ran alone
            else:
                total.end_with(answer)
        return total.concluded(must_replay=self.way is Way.GRAPH)
