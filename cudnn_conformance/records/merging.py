"""Joining the folders of shards, hosts or phases into one."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..host.files import replacing
from .folder import (
    FORMAT,
    RESULTS_FILE,
    RUN_FILE,
    FolderError,
    check_unused,
    read_description,
    record_at,
    record_lines,
    write_description,
    writing,
)

# Shards of one run differ in these options.
OWN_OPTIONS = ("shard", "report_dir", "deadline", "cudnn", "pythons")
PART_KEYS = (
    *("started", "ended", "environment", "options"),
    *("stopped_early", "records", "trimmed", "soak", "resumed"),
)


def parts_of(run: dict[str, Any]) -> list[dict[str, Any]]:
    """The runs that a folder was merged from; or itself."""
    if "parts" in run:
        return run["parts"]
    own = {key: run[key] for key in PART_KEYS if key in run}
    return [own | {"finished": run.get("finished") is True}]


def merge_runs(folders: Sequence[Path], into: Path) -> list[str]:
    """Returns what the user should know of the result."""
    check_unused(into)
    runs = [read_description(folder) for folder in folders]
    try:
        description = merged_description(runs)
        told = list(remarks(description))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise FolderError(f"the {RUN_FILE} of one of these runs is damaged") from None

    with writing(into):
        into.mkdir(parents=True, exist_ok=True)
    with writing(into / RESULTS_FILE), replacing(into / RESULTS_FILE) as results:
        for folder in folders:
            for number, _, line in record_lines(folder):
                record_at(folder, number, line)
                results.write(line.rstrip() + b"\n")
    write_description(into, description)
    return told


def merged_description(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    parts = [part for run in runs for part in parts_of(run)]
    if len({json.dumps(part, sort_keys=True) for part in parts}) < len(parts):
        raise FolderError("the same run is there twice, so its attempts would count double")
    environments = [part["environment"] for part in parts]
    gpus = {gpu["uuid"]: gpu for own in environments for gpu in gpus_of(own)}
    frameworks = {n: facts for own in environments[::-1] for n, facts in own["frameworks"].items()}
    missing = list(missing_shards(parts))
    counts = [run.get("records") for run in runs]
    return {
        "format": FORMAT,
        "started": min(run["started"] for run in runs),
        "ended": max(run.get("ended", run["started"]) for run in runs),
        "finished": all(part["finished"] for part in parts) and not missing,
        "environment": environments[0] | {"gpus": [*gpus.values()], "frameworks": frameworks},
        "options": parts[0]["options"] | {"shard": None},
        "planned": [*{str(test): test for run in runs for test in run["planned"]}.values()],
        "records": None if None in counts else sum(filter(None, counts)),
        "harness_errors": [test for run in runs for test in run.get("harness_errors", [])],
        "stopped_early": next(filter(None, (part.get("stopped_early") for part in parts)), None),
        "missing_shards": missing,
        "parts": parts,
    }


def gpus_of(environment: dict[str, Any]) -> list[dict[str, Any]]:
    return environment.get("gpus") or [*filter(None, [environment.get("gpu")])]


def missing_shards(parts: Sequence[dict[str, Any]]) -> Iterator[str]:
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for options in (part.get("options") or {} for part in parts):
        if options.get("shard"):
            shared = {key: value for key, value in options.items() if key not in OWN_OPTIONS}
            which, count = options["shard"]
            present[json.dumps(shared, sort_keys=True), count].add(which)
    for (_, count), have in present.items():
        yield from (f"{which}/{count}" for which in range(1, count + 1) if which not in have)


def remarks(description: dict[str, Any]) -> Iterator[str]:
    if missing := description["missing_shards"]:
        yield f"The result is unfinished, as it lacks the shards {', '.join(missing[:20])}."
    elif not description["finished"]:
        yield "The result is unfinished, as one of these runs is."
    frameworks = (f for p in description["parts"] for f in p["environment"]["frameworks"].values())
    if len(versions := {f.get("cudnn_version") for f in frameworks} - {None}) > 1:
        yield f"These runs are of different cuDNNs: {', '.join(sorted(versions))}."
