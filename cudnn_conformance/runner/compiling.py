"""Having a worker compile the coming cases side by side, with each fault still on one case."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from ..backends.common import COMPILED_AHEAD
from ..cases import Case
from ..ops import effort
from ..workers.messages import Compile, Fault
from ..workers.worker import Worker

MOST_EFFORT = 2**32  # of one case, as the tensors of a whole batch lie on the device at once
SECONDS_EACH = 10  # more than the timeout, as the cases wait for each other


def is_small(case: Case) -> bool:
    return effort(case).whole <= MOST_EFFORT


class Compiler:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        # Each counts as the first attempt at its case, so that none is lost if it comes by chance.
        self.faults: dict[tuple[Case, str], Fault] = {}

    def has_ready(self, worker: Worker, case: Case) -> bool:
        return case in worker.compiled and (case, worker.backend.name) not in self.faults

    def compile_ahead(self, worker: Worker, coming: Iterable[Case], timeout: float) -> None:
        """Beginning with the case at hand, unless the worker has that already."""
        name = worker.backend.name
        sound = (case for case in coming if (case, name) not in self.faults)
        cases = (case for case in sound if is_small(case))
        if (first := next(cases, None)) is None or first in worker.compiled:
            return
        # A new worker has to earn long batches: a failure would throw them away.
        later = islice(cases, min(2 * len(worker.history), COMPILED_AHEAD - 1))
        batch = list(dict.fromkeys([first, *later]))
        if len(batch) == 1 or not (fault := self.compile(worker, batch, timeout)):
            return

        worker.close()
        worker.start()
        for case in batch:
            if own := self.compile(worker, [case], timeout):
                self.faults[case, name] = own
                return
        others = ", ".join(case.id for case in batch[1:])
        message = f"{fault.message}, once, while it compiled this case beside {others}"
        self.faults[first, name] = replace(fault, message=message)

    def compile(self, worker: Worker, cases: Sequence[Case], timeout: float) -> Fault | None:
        """Returns the crash or hang that ended the worker."""
        request = Compile(cases, self.threads)
        errors, fault = worker.request(request, timeout + SECONDS_EACH * (len(cases) - 1))
        worker.compiled = set(cases)
        for case, error in errors:
            self.faults[case, worker.backend.name] = worker.examined(error)
        return fault
