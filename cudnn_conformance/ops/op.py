"""What an op states about itself. docs/development.md walks through adding one."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from numpy.random import Generator

from ..cases import Case, Dice, Effort, Tensors
from ..cases.views import View
from ..libcudnn import Call, Engine, Message, logged_name
from ..numerics import Allowance, Assignment, Bounds, Fill, Problem, Reference, Trial
from ..numerics.results import nothing_more
from .reading import Work


class LogReader(NamedTuple):
    """How the op's work shows in cuDNN's log."""

    functions: Collection[str]  # that do it, besides those that run any graph
    recognised: Callable[[Call], Call | None]  # with its name in records; None if not this op's
    works_in: Callable[[Message], list[Work]]  # the cases that a message stands for, for `capture`


class Engines(NamedTuple):
    """The ways in which cuDNN can compute the op, for sweeps and pins."""

    family: str  # ops that share their engines have the same
    named: Mapping[str, tuple[str, ...]]  # algorithms and modes, with the passes that can pin each
    numbered: tuple[str, ...]  # the passes that the graph API's engines do
    # Both take a case, and one of cuDNN's operations or None for all of the case's own.
    sources: Callable[[Any, str | None], list[Engine]]  # whom to ask for them
    as_swept: Callable[[Any, str | None], Case]  # without what they do not do
    keeps_its_numbers: bool = True  # from one version of cuDNN to the next


@dataclass(frozen=True, kw_only=True)
class Workload:
    """All that it takes to judge a case. A network has this much."""

    fills: Callable[[Any], tuple[Fill, ...]]
    draw: Callable[[Any, Fill, Generator], Tensors]
    bounds: Callable[[Any, Problem], Bounds]
    trials: Callable[[Assignment], tuple[Trial, ...]]
    # From the calls that were heard in a pass. None if a fault left them unheard.
    allowance: Callable[[Any, Sequence[Call] | None], Allowance]
    # From the op's own calls in a pass: what cuDNN was not heard doing, and so nothing if proven.
    proof: Callable[[Any, str, Sequence[Call]], Collection[str]]
    log: LogReader
    effort: Callable[[Any], Effort]
    not_repeatable_in: Callable[[Any], Collection[str]]  # backends, even when asked to be

    def assignment(self, case: Case, reference: Reference, seed: int) -> Assignment:
        return Assignment(case, reference, seed, self.fills(case), self.draw, self.bounds)


@dataclass(frozen=True, kw_only=True)
class Op(Workload):
    """No field has a default, so that a new op cannot leave one out unseen."""

    case_type: type[Case]
    place: int  # in tables and lists
    canary: str  # the id of a tiny case, which any working installation passes
    fuzzer: Callable[[Dice], Case]
    fuzz_weight: int
    engines: Engines
    # Per input that NaN is planted in, the results for which nothing is then promised.
    non_finite: Callable[[Any], Mapping[str, Sequence[str]]]
    views: Callable[[Any], Sequence[View]]  # in which programs pass its tensors
    not_covered: tuple[str, ...]  # what else cuDNN has of it, which no id expresses


@cache
def workload_named(name: str) -> Workload:
    return import_module(f"{__package__}.{name}").OP


def op_of(case: Case) -> Workload:
    return workload_named(case.op)


def promises_repeats(case: Case, backend: str) -> bool:
    """The same bits each time, when the backend is asked for them."""
    return backend not in op_of(case).not_repeatable_in(case)


def no_allowance(case: Case, calls: Sequence[Call] | None) -> Allowance:
    return nothing_more


def each_pass_by_name(case: Case, pass_name: str, calls: Sequence[Call]) -> list[str]:
    return [] if any(call.operation == pass_name for call in calls) else [pass_name]


def by_names(
    functions: Mapping[str, str],
    nodes: Mapping[str, str],
    works_in: Callable[[Message], list[Work]],
) -> LogReader:
    """Both tables give a call's operation. A graph of several nodes is `fused`."""

    def recognised(call: Call) -> Call | None:
        if own := [nodes[name] for node in call.graph for name in nodes if name in node]:
            return replace(call, operation=own[0] if len(call.graph) == 1 else "fused")
        name = functions.get(call.function)
        return replace(call, operation=name) if name else None

    return LogReader(functions, recognised, works_in)


def modes_of(family: str, kind: type[IntEnum], passes: tuple[str, ...]) -> Engines:
    """For an op whose engines are the members of one enum, each of which does all passes."""
    named = {logged_name(member): passes for member in kind}
    return Engines(family, named, (), lambda *_: [Engine(family)], lambda case, _: case)


def own_calls(case: Case, heard: Iterable[Call]) -> list[Call]:
    """Those that are the op's own, with their operation."""
    return [*filter(None, map(op_of(case).log.recognised, heard))]


def calls_for(case: Case, heard: Iterable[Call]) -> list[Call]:
    """Each of its own once, as cuDNN logs many twice."""
    calls = own_calls(case, heard)
    return [call for index, call in enumerate(calls) if call not in calls[:index]]


def unproven(case: Case, pass_name: str, heard: Iterable[Call]) -> Collection[str]:
    return op_of(case).proof(case, pass_name, own_calls(case, heard))
