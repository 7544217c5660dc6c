"""An errata file, which keeps PyTorch and XLA off the engines found wrong."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..ops import OPS, parse_case
from ..ops.conv.case import Conv
from ..records import Record
from ..records.keys import NAMED_BY_ID
from ..records.known import KnownIssues
from ..records.known_file import Entry
from ..summary.text import tests

OPERATIONS = {"fwd": "ConvFwd", "dgrad": "ConvBwdData", "wgrad": "ConvBwdFilter"}
HOW_TO_USE = "Save it, and name it in CUDNN_ERRATA_JSON_FILE on this model of GPU and this cuDNN."
EVERY_VERSION = (0, -1)  # these are compared with the cuDNN of the framework's build, not the run's
# PyTorch applies these to 3-D convolutions only as long as no file is given.
PYTORCH_RULES = {"fwd:23": (90800, 91500), "dgrad:23": (8000, -1)}


def errata_for(wrong: dict[str, list[str]], lead: str = "Failed on") -> dict[str, Any]:
    """Each engine comes with its evidence, of which the shortest is quoted."""
    rules = [rule("pytorch", pin, versions) for pin, versions in PYTORCH_RULES.items()]
    for pin in filter(can_be_blocked, wrong):
        evidence = {"comment": f"{lead} {min(wrong[pin], key=len)}"}
        rules.append(rule("found", pin, EVERY_VERSION) | evidence)
    return {"version": 1, "rules": rules}


def wrong_engines(records: Iterable[Record]) -> dict[str, list[str]]:
    """With the cases on which each failed. The victim of another case is not to blame."""
    cases = defaultdict(list)
    for record in records:
        if not record.culprit and record.suite in NAMED_BY_ID:
            # Attention numbers its engines too, and a rule for one would block a convolution's.
            family = OPS[record.op or ""].engines
            whose = f"{family.family} " if family.numbered and family.family != "conv" else ""
            for pin in dict.fromkeys(engine.pin for engine in record.failed_engines):
                cases[whose + pin].append(record.case)
    return dict(sorted(cases.items()))


def engines_of_issues(
    entries: Iterable[Entry], version: str, capability: str
) -> dict[str, list[str]]:
    """With the issues for which blocking each is a remedy, on this cuDNN and this GPU."""
    here = KnownIssues([*entries], {"": {"cudnn": version}}, capability)
    issues = defaultdict(list)
    for entry in here.entries:
        if entry.get("errata") and here.holds_here(entry, ""):
            for pin in filter(can_be_blocked, entry["engine"]):
                issues[pin].append(entry["id"])
    return dict(sorted(issues.items()))


def can_be_blocked(pin: str) -> bool:
    name, _, engine = pin.partition(":")
    return name in OPERATIONS and engine.isdecimal()


def rule(origin: str, pin: str, versions: tuple[int, int]) -> dict[str, Any]:
    name, _, engine = pin.partition(":")
    return {
        "rule_id": f"{origin}-{name}-{engine}",
        "operation": OPERATIONS[name],
        "engine": int(engine),
        "cudnn_version_start": versions[0],
        "cudnn_version_end": versions[1],
    }


def remarks(wrong: dict[str, list[str]], description: dict[str, Any]) -> Iterator[str]:
    for pin, ids in wrong.items():
        if not can_be_blocked(pin):
            yield f"Cannot block {pin}: the file takes only the numbered convolution engines."
        elif all(isinstance(c, Conv) and c.uneven_padding for c in map(parse_case, ids)):
            yield (
                f"Blocks {pin}, which failed only under uneven padding. PyTorch and XLA never give "
                f"it that, so --keep {pin} is safe for them."
            )
        else:
            yield f"Blocks {pin}, which failed in {tests(len(ids))}."
    if not any(map(can_be_blocked, wrong)):
        yield "No engine of this run is blocked; the file has only PyTorch's own rules."
    if not description.get("finished"):
        yield "The run did not finish, so other engines may be wrong too."
    yield HOW_TO_USE
