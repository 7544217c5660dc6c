"""What `watch` says, on stderr."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..capture.ledger import calls
from ..numerics import Kind
from ..ops import parse_case
from ..ops.saved_calls import SavedCall, is_too_large
from ..records import Symptom
from ..summary.defects import hints, lookalike_lines
from .tally import Event, Tally

UNSEEN = "Never watched: replays of CUDA graphs, and libraries that call cuDNN by themselves."
# Of the events that are no finding. Each may name its count, and where it first happened.
SENTENCES = {
    Event.CAME_IN: "In {count}, the program passed values that were not finite; first in {first}.",
    Event.OVERFLOW: "In {count}, a result honestly overflowed its type; first in {first}.",
    Event.NOT_RECOMPUTED: "{count} with a new signature could be tested only for NaN and infinity.",
    Event.UNEXPLAINED: "No verdict could be reached on {count}.",
    Event.UNWATCHED: "{count} went unwatched.",
}


def account(folder: Path, call: SavedCall, script: Path | None) -> Iterator[str]:
    facts = call.facts
    engine = f", {facts['engine'].replace(':', ' engine ', 1)}" if facts["engine"] else ""
    who = "cuDNN" if facts["gpu"] else "a CPU kernel"
    yield f"watch: {who} failed{engine}: {facts['watched_case']}"
    yield f"  {facts['reason']}"
    if facts["gpu"]:
        keys: Any = {key: facts.get(key) for key in ("tensor", "engine", "status")}
        symptom = Symptom(kind=Kind(facts["kind"]), pass_name=facts["pass"], reasons=[], **keys)
        yield from (f"  {line}" for line in lookalike_lines(call, "torch", symptom))
    options = " --select find" * facts["find"] + " --deterministic" * facts["deterministic"]
    if why := facts["without_values"]:
        yield f"  Saved in {folder} without its values, as {why}."
        yield f"  cudnn-conformance run --case {call.case}{options}"
    else:
        part = f", as a part of its batch ({call.case})" * (call.case.id != facts["watched_case"])
        yield f"  Saved in {folder}{part}. The folder holds your program's data."
        if not is_too_large(call.case):
            yield f"  cudnn-conformance run --tensors {shlex.quote(str(folder))}{options}"
    if script:
        yield f"  python {shlex.quote(str(script))}"


def summary(
    tally: Tally, device: str | None, why: str, failures: Sequence[str], saved: int, folder: Path
) -> Iterator[str]:
    counts = tally.counts
    yield from (f"watch: a process could not be watched: {failure}" for failure in failures)
    if device is None:
        reason = "no process imported PyTorch, or Python ran with -E, -I or -S"
        yield "watch: NOTHING was watched" + ("." if failures else f": {reason}.")
        return
    if device == "cpu":
        yield f"watch: cuDNN was NOT watched, only the CPU's kernels ({why})."
    if counts[Event.WATCHED]:
        found = f"{counts[Event.BAD]:,} bad, of which {saved:,} saved in {folder}"
        yield (
            f"watch: {calls(counts[Event.WATCHED])}, {counts[Event.RECOMPUTED]:,} of them "
            f"recomputed: {found if counts[Event.BAD] else 'none was found bad'}."
        )
    else:
        yield "watch: NOTHING was checked, as no call reached a watched kernel."
    for event, sentence in SENTENCES.items():
        if counts[event]:
            yield "  " + sentence.format(count=calls(counts[event]), first=tally.first.get(event))
    yield from (f"    {calls(count)}: {why}" for why, count in tally.remarks.most_common())
    if tally.cut_off:
        yield (
            f"  Processes that were killed, or did not end in the usual way: {tally.cut_off:,}. "
            "The calls of their last seconds may be neither counted nor checked."
        )
    yield from (f"  {line}" for line in hints([*map(parse_case, tally.cases)]))
    if device == "gpu":
        yield f"  {UNSEEN}"
