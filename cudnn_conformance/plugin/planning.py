"""Turning a suite's marker into tests: one per check and backend."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha1
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from ..cases import Case, is_folded
from ..checks import Check
from ..checks.direct import on_engines
from ..checks.saved import SavedCallCheck
from ..ops import CASE_TYPES, parse_case
from ..ops.fuzzing import fuzzed
from .options import Options, saved_call


class Planner:
    def __init__(self, options: Options, backends: Sequence[str], one_test: bool) -> None:
        self.options, self.backends = options, backends
        self.scope = options.engine or options.engines
        self.sweeps_only = bool(options.engine or (options.engines and one_test))

    @cached_property
    def own_cases(self) -> list[Case]:
        given = self.options
        names_ops = given.suites and {*given.suites} <= CASE_TYPES.keys()
        drawn = fuzzed(given.fuzz, given.seed, given.suites if names_ops else CASE_TYPES)
        return [*map(parse_case, given.cases), *drawn]

    def takes(self, suite: str) -> bool:
        if self.options.speed or suite == "speed":
            return self.options.speed and suite == "speed"
        if self.options.suites:
            return suite in self.options.suites
        return suite in CASE_TYPES or not (self.options.has_own_cases or self.options.soak)

    def checks(self, marker: pytest.Mark) -> Iterable[Check]:
        keys = marker.kwargs
        if "checks" in keys:
            return [] if self.options.has_own_cases else keys["checks"]
        references = keys.get("references") or {keys["op"]: keys["reference"]}
        if self.options.tensors:
            call = saved_call(self.options.tensors)
            own_op = references.keys() & {call.case.op}
            return [SavedCallCheck(call.case, references[op], call) for op in own_op]
        kinds = keys.get("kinds", [Check])
        checks_of = keys.get("checks_of") or (lambda *given: [make(*given) for make in kinds])
        cases = self.own_cases or keys["cases"](self.options.tier)
        own = (case for case in cases if case.op in references)
        return (check for case in own for check in checks_of(case, references[case.op]))

    def with_sweeps(self, checks: Iterable[Check]) -> Iterator[Check]:
        for check in checks:
            # Trying every engine on these takes minutes, so only a user's own case gets that.
            takes_minutes = is_folded(check.case) or check.case.is_slow_on_some_engines
            may_try_engines = self.options.has_own_cases or not takes_minutes
            if not self.sweeps_only and (may_try_engines or self.options.select == "get"):
                yield check
            if self.scope and may_try_engines and (sweep := on_engines(check, self.scope)):
                yield sweep

    def tests(self, file: Path, marker: pytest.Mark) -> Iterator[tuple[Check, str]]:
        if self.takes(file.stem.removeprefix("test_")):
            for check in self.with_sweeps(filter(self.is_in_shard, self.checks(marker))):
                yield from ((check, name) for name in self.backends if self.can_run(check, name))

    def is_in_shard(self, check: Check) -> bool:
        """By name, so that hosts agree, and a case's backends share its reference."""
        which, count = self.options.shard or (1, 1)
        return count == 1 or scrambled(check.name) % count == which - 1

    def can_run(self, check: Check, backend: str) -> bool:
        if not check.applies_to(backend) or check.package is None:
            return check.applies_to(backend)
        if python := self.options.pythons.get(backend):
            return check.package in python["packages"]
        return find_spec(check.package) is not None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """That file has a marker of pytest-benchmark's, which other runs need not load."""
        return (collection_path.name == "test_speed.py" and not self.options.speed) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> list[pytest.Item] | None:
        """Without this, pytest would make a skipped placeholder for a suite that has no tests."""
        marks = getattr(obj, "pytestmark", []) if name.startswith("test_") else []
        ours = (mark for mark in marks if mark.name == "conformance")
        return [] if any(not any(self.tests(collector.path, mark)) for mark in ours) else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if marker := metafunc.definition.get_closest_marker("conformance"):
            tests = list(dict.fromkeys(self.tests(metafunc.definition.path, marker)))
            ids = ["/".join([f"{check.name}-{name}", *check.variant]) for check, name in tests]
            metafunc.parametrize(("check", "backend"), tests, ids=ids)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # In the order given, so that a culprit can go first, and a fuzz run cut short has every op.
        order = {case.id: index for index, case in reversed([*enumerate(self.own_cases)])}
        if self.options.may_be_trimmed and not self.options.fuzz:  # each night trims other cases
            names = (test[0].name for test in map(test_of, items) if test)
            order = {name: scrambled(f"{self.options.night} {name}") for name in names}
        items.sort(key=lambda item: order.get(test[0].name, 0) if (test := test_of(item)) else 0)


def scrambled(text: str) -> int:
    return int.from_bytes(sha1(text.encode()).digest()[:8])


def test_of(item: pytest.Item) -> tuple[Check, str] | None:
    if not item.get_closest_marker("conformance") or not isinstance(item, pytest.Function):
        return None
    parameters: dict[str, Any] = item.callspec.params
    return parameters["check"], parameters["backend"]
