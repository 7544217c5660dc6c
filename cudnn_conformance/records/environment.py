"""What a run ran on, as facts that can stand side by side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from .merging import gpus_of, parts_of

Facts = dict[str, str]
MOST_VALUES = 6
# A difference in these alone is no upgrade.
INCIDENTAL = ("host", "cudnn-conformance")


class Difference(NamedTuple):
    fact: str
    before: str
    after: str


def facts_of(description: dict[str, Any]) -> Facts:
    return {fact: listed(values) for fact, values in values_of(description).items()}


def values_of(description: dict[str, Any]) -> dict[str, list[str]]:
    """A merged run can have several values of a fact."""
    values: dict[str, set[str]] = defaultdict(set)
    for part in parts_of(description):
        for fact, value in facts_in(part["environment"]):
            if value:
                values[fact].add(str(value))
    return {fact: sorted(own) for fact, own in values.items()}


def listed(values: list[str]) -> str:
    more = f" and {len(values) - MOST_VALUES} more" * (len(values) > MOST_VALUES)
    return ", ".join(values[:MOST_VALUES]) + more


def facts_in(environment: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    gpus = gpus_of(environment)
    yield from [("GPU", gpu["model"]) for gpu in gpus] or [("GPU", "none")]
    yield from (("driver", gpu["driver"]) for gpu in gpus)
    for frameworks in (environment["frameworks"], *environment.get("frameworks_elsewhere", [])):
        for name, framework in frameworks.items():
            yield name, framework["version"]
            yield f"cuDNN in {name}", framework.get("cudnn_version")
            yield f"cuDNN's file in {name}", framework.get("cudnn_path")
            yield f"Python in {name}", framework.get("python") or environment.get("python")
            yield f"Keras in {name}", framework.get("keras")
            for variable, value in framework.get("variables", {}).items():
                yield f"{variable} in {name}", value
    for name, why in environment.get("left_out", {}).items():
        yield name, f"left out, as {why}"
    yield from [("host", gpu["host"]) for gpu in gpus] or [("host", environment.get("host"))]
    yield "platform", environment.get("platform")
    yield "cudnn-conformance", environment.get("cudnn_conformance")


def differences(before: Facts, after: Facts) -> list[Difference]:
    """What changed alike in several backends is said once."""
    backends = defaultdict(list)
    for fact in after | before:
        if (old := before.get(fact, "-")) != (new := after.get(fact, "-")):
            what, _, backend = fact.partition(" in ")
            if what != "Keras" or "-" not in (old, new):  # earlier releases did not record it
                backends[what, old, new].append(backend)
    return [
        Difference(f"{what} in {', '.join(names)}" if any(names) else what, old, new)
        for (what, old, new), names in backends.items()
    ]
