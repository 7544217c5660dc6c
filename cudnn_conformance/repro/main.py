"""Running the case and checking its results."""

import faulthandler
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..backends.common import Passes, Settings, Unsupported
from ..cases import Case, Tensors
from ..numerics.results import comparisons
from ..numerics.rounding import Reference
from ..numerics.trial import Trial
from ..ops.conv.algorithms import Algorithm

Results = dict[str, Tensors]  # of one fill, by pass


@dataclass(frozen=True)
class Repro:
    case: Case
    settings: Settings
    seed: int
    repeat: int
    timeout: float  # seconds per attempt
    algorithms: dict[str, Algorithm]  # by pass; one can widen a bound
    reference: Reference
    start: Callable[[Settings], str]
    launch: Callable[..., Passes]
    trials: Callable[[Case, Reference, int], tuple[Trial, ...]]
    passes: tuple[str, ...]
    arguments: list[tuple[Any, ...]]  # what `launch` takes besides, for each fill


def main(repro: Repro) -> int:
    faulthandler.enable()
    if repro.settings.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if repro.settings.deterministic:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    try:
        repro.start(repro.settings)
        failed = run_attempts(repro)
    except Unsupported as reason:
        print(f"SKIPPED {repro.case.id}: {reason}", flush=True)
        return 0
    except Exception as error:
        traceback.print_exc()
        print(f"FAILED {repro.case.id}: raised {type(error).__name__}", flush=True)
        return 1
    tally = f"{sum(failed)} of {len(failed)} attempts were wrong"
    print(f"FAILED {repro.case.id}: {tally}" if any(failed) else f"PASSED {repro.case.id}")
    return int(any(failed))


def run_attempts(repro: Repro) -> list[bool]:
    """Whether each attempt failed."""
    trials = (repro.trials(repro.case, repro.reference, repro.seed) * 2)[: len(repro.arguments)]
    failed: list[bool] = []
    first: list[Results] = []
    for _ in range(max(repro.repeat, 2) if repro.settings.deterministic else repro.repeat):
        # An exception leaves the watchdog armed, as a broken framework can hang on its way out.
        faulthandler.dump_traceback_later(repro.timeout, exit=True)
        fills = [run_passes(repro, *fill) for fill in zip(trials, repro.arguments, strict=True)]
        faulthandler.cancel_dump_traceback_later()

        first = first or fills
        complaints = list(mismatches(repro, trials, fills))
        if repro.settings.deterministic:
            complaints += differences(trials, fills, first)
        for complaint in complaints:
            print(complaint, flush=True)
        failed.append(bool(complaints))
    return failed


def run_passes(repro: Repro, trial: Trial, arguments: tuple[Any, ...]) -> Results:
    inputs = {name: tensor.copy() for name, tensor in trial.inputs.items()}
    passes = iter(repro.launch(repro.case, inputs, *arguments))
    return {name: next(passes)() for name in repro.passes if name not in trial.needless_passes}


def mismatches(repro: Repro, trials: Sequence[Trial], fills: list[Results]) -> Iterator[str]:
    for trial, results in zip(trials, fills, strict=True):
        if repro.passes == repro.case.passes:
            for name in sorted(trial.judged.difference(*results.values())):
                yield f"{name} ({trial.label} fill) was not returned"
        for pass_name, tensors in results.items():
            algorithm = repro.algorithms.get(pass_name, Algorithm())
            for name, found, _ in comparisons(repro.case, trial, tensors, algorithm):
                if found.complaint:
                    yield f"{name} ({trial.label} fill) {found.complaint}"


def differences(
    trials: Sequence[Trial], fills: list[Results], first: list[Results]
) -> Iterator[str]:
    for trial, results, earlier in zip(trials, fills, first, strict=True):
        for pass_name, tensors in results.items():
            for name, actual in tensors.items():
                if actual.tobytes() != earlier[pass_name][name].tobytes():
                    yield f"{name} ({trial.label} fill) differs in its bits from the first attempt"
