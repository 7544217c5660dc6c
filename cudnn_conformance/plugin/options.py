"""The options of `pytest suites`, checked before anything runs."""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest
from msgspec import to_builtins

from ..backends import BACKENDS
from ..capture.workload import workload_in
from ..cases import CaseError
from ..checks.admission import beyond_the_host
from ..checks.scope import ALL, PRECOMPILED, read_pin
from ..libcudnn.candidate import CandidateError
from ..ops import CASE_TYPES, parse_case
from ..ops.lists import Line, lines_of_file_or_list
from ..ops.saved_calls import SavedCall, is_too_large, read_call
from ..records.folder import FolderError, check_unused
from ..records.known_file import SHIPPED_ISSUES, Entry, read_known_issues
from ..records.toml_file import TomlError
from .interpreters import Interpreter, interpreters
from .values import any_of, cudnn_folder, one_of, one_shard, up_to, whole

SHIPPED_LISTS = "suites/lists"
DIRECT_SUITES = ("memory", "selection")
SUITES = (*CASE_TYPES, *DIRECT_SUITES, "views", "launches", "network", "params", "dispatch")
DEFAULT_TIMEOUT = 120
DAY = 24 * 3600
MAX_REPEAT = 100_000
MAX_FUZZ = 200_000


def option(usage: str, text: str = argparse.SUPPRESS, read: Any = None, **more: Any) -> Any:
    """`usage` is the flag, and its value unless it is a switch. `read` gets what was given."""
    flag, _, metavar = usage.partition(" ")
    kind = {"metavar": metavar} if metavar else {"action": "store_true"}
    read = one_of(metavar.split("|")) if metavar.islower() else read  # the words to choose from
    return field(metadata={"flag": flag, "read": read, "arguments": {"help": text, **kind, **more}})


repeatable = partial(option, action="append", default=[])


@dataclass(frozen=True)
class Options:
    """A run's folder keeps them under these names."""

    backends: list[str] = repeatable(
        "--backend NAMES",
        f"any of {','.join(BACKENDS)} (default: those installed)",
        any_of(BACKENDS),
    )
    device: str = option(
        "--device auto|gpu|cpu",
        "gpu fails without a working GPU; cpu does not test cuDNN (default: auto)",
        default="auto",
    )
    tier: str = option("--tier smoke|standard|nightly", "default: standard", default="standard")
    cases: list[str] = repeatable("--case ID", "run this case instead of the tier; repeatable")
    case_files: list[str] = repeatable(
        "--cases FILE|LIST", "likewise for a file's cases, or a list that ships, such as networks"
    )
    tensors: str | None = option(
        "--tensors DIR", "likewise for the call that `watch` saved in DIR, on its own values"
    )
    fuzz: int = option(
        "--fuzz N", "run N random valid cases instead of the tier", whole(1, MAX_FUZZ), default=0
    )
    seed: int = option(
        "--seed S", "the seed of fuzzed cases and data (default: 0)", whole(0, 2**63), default=0
    )
    suites: list[str] = repeatable(
        "--suite NAMES",
        f"only these of {','.join(SUITES)}; memory, selection, views and launches then take your"
        " cases too",
        any_of(SUITES),
    )
    speed: bool = option("--speed", "run the timing suite, alone")
    report_dir: str | None = option(
        "--report-dir DIR", "the run's folder (default: a new one under reports/)"
    )
    resume: bool = option("--resume", "finish the run in --report-dir, if one was begun there")
    case_timeout: float = option(
        "--case-timeout SECONDS",
        f"per attempt, without a worker's start-up (default: {DEFAULT_TIMEOUT})",
        up_to(DAY),
        default=DEFAULT_TIMEOUT,
    )
    select: str = option(
        "--select get|find",
        "choose algorithms by cuDNN's heuristics, or by timing them (default: get)",
        default="get",
    )
    engines: str | None = option(
        f"--engines {ALL}|{PRECOMPILED}",
        "also run every engine on offer, or those that need no compiling, through cupy",
    )
    engine: str | None = option("--engine PASS:ID", "run only this engine, as in dgrad:7", read_pin)
    repeat: int = option(
        "--repeat N", "run every case N times, into one record", whole(1, MAX_REPEAT), default=1
    )
    soak: float | None = option(
        "--soak MINUTES", "interleave the cases under stress for that long", up_to(30 * DAY // 60)
    )
    deterministic: bool = option(
        "--deterministic",
        "ask for determinism, and fail where a framework that promises it is not repeatable",
    )
    search_budget: float = option(
        "--search-budget SECONDS",
        "per process, to find culprits or to shrink (default: 300)",
        up_to(30 * DAY),
        default=300,
    )
    known_issues: list[Any] = repeatable(
        "--known-issues FILE", "your own known issues, besides those that ship; repeatable"
    )
    cudnn: str | None = option("--cudnn DIR", "test the cuDNN libraries in DIR", cudnn_folder)
    pythons: dict[str, Interpreter] = repeatable(
        "--python BACKEND=PATH",
        "run that backend under another interpreter; repeatable",
        interpreters,
    )
    every_gpu: bool = option("--every-gpu", "run every test on each visible GPU")
    shard: list[int] | None = option(
        "--shard I/N", "run the I-th of N parts of the cases, counted from 1", one_shard
    )
    # The date, in a phase of `nightly`. Tests that would begin after the deadline leave the plan.
    night: str | None = option("--conformance-night DATE")
    deadline: float | None = option("--conformance-deadline TIME", read=float)
    task: str | None = option("--conformance-task NAME")  # how `shrink` and `repro` get here
    workload: dict[str, Any] | None = None  # no option, but what the case files say of the program

    @property
    def may_be_trimmed(self) -> bool:
        """A user's own cases always get their `find`, as that is how frameworks often run them."""
        return self.deadline is not None and not (self.select == "find" and self.cases)

    @property
    def has_own_cases(self) -> bool:
        return bool(self.cases or self.fuzz)

    @property
    def needing_direct_calls(self) -> str | None:
        """The option, if any, for which the run must have cupy."""
        needs = {"--engines": None if self.night else self.engines, "--engine": self.engine}
        needs |= {f"--suite {suite}": suite for suite in self.suites if suite in DIRECT_SUITES}
        return next((option for option, given in needs.items() if given), None)

    @property
    def may_use_the_cache(self) -> bool:
        """Not where the hunt is on for a rare failure, a first call is timed, or no case recurs."""
        return not (self.repeat > 1 or self.soak or self.task or self.speed or self.fuzz)

    @property
    def variant(self) -> str:
        ways = {"deterministic": self.deterministic, "soak": self.soak}
        ways["find"] = self.select == "find"
        return ",".join(way for way, chosen in ways.items() if chosen)


DECLARED = [own for own in fields(Options) if own.metadata]


def pytest_addoption(parser: pytest.Parser) -> None:
    declare(parser.getgroup("cudnn-conformance").addoption)


def declare(add: Callable[..., object]) -> None:
    for own in DECLARED:
        add(own.metadata["flag"], **own.metadata["arguments"])


def usage() -> str:
    others = "pytest's own options work too, such as -k WORDS, -x, -n N and --junit-xml FILE."
    parser = argparse.ArgumentParser("cudnn-conformance run", "%(prog)s [options]", epilog=others)
    declare(parser.add_argument)
    return parser.format_help()


def value_of(config: pytest.Config, declared: Field[Any]) -> Any:
    flag, read = declared.metadata["flag"], declared.metadata["read"]
    given = config.getoption(flag)
    try:
        return read(given) if read and isinstance(given, str | list) else given
    except (ValueError, OSError, CandidateError) as error:
        raise pytest.UsageError(f"{flag}: {error}") from None


def read_options(config: pytest.Config) -> Options:
    if hasattr(config, "workerinput"):
        return Options(**config.workerinput["conformance_options"])
    if clash := next(clashes(config), None):
        raise pytest.UsageError(clash)
    given = Options(**{own.name: value_of(config, own) for own in DECLARED})
    check_report_dir(given)
    is_fuzz_phase = given.night and given.fuzz  # the other phases ran the user's cases
    lines = [] if is_fuzz_phase else user_lines(given.cases, given.case_files, config.rootpath)
    cases = [*dict.fromkeys(line.case.id for line in lines if line.case)]
    workload = to_builtins(workload_in(lines)) if lines and given.case_files else None
    cases = [saved_case(given.tensors)] if given.tensors is not None else cases
    issues = known_issues([config.rootpath / SHIPPED_ISSUES, *map(Path, given.known_issues)])
    options = replace(given, cases=cases, case_files=[], known_issues=issues, workload=workload)
    check_any_can_be_judged(options)
    return options


def check_report_dir(options: Options) -> None:
    if options.report_dir is not None and not options.resume:
        try:
            check_unused(Path(options.report_dir))
        except (FolderError, OSError) as error:
            advice = ", or add --resume" * ("holds a run" in str(error))
            raise pytest.UsageError(f"--report-dir: {error}{advice}") from None


def saved_case(folder: str) -> str:
    try:
        if is_too_large(case := read_call(Path(folder), with_values=False).case):
            raise CaseError(f"{case} is too large for the reference; its repro.py still runs it")
        return saved_call(folder).case.id
    except (CaseError, OSError) as error:
        raise pytest.UsageError(f"--tensors: {error}") from None


@cache
def saved_call(folder: str) -> SavedCall:
    return read_call(Path(folder))


def check_any_can_be_judged(options: Options) -> None:
    """Among others, such a case is only `unsupported`."""
    patience = math.inf if options.speed else options.case_timeout
    reasons = (beyond_the_host(parse_case(case), patience) for case in options.cases)
    if not options.fuzz and (why := next(reasons, None)) and all(reasons):
        raise pytest.UsageError(f"{options.cases[0]} is {why}")


def clashes(config: pytest.Config) -> Iterator[str]:
    given = config.option
    in_parallel, repeats = bool(getattr(given, "tx", None)), str(given.repeat) != "1"
    if given.conformance_task and (given.soak or in_parallel or given.speed or given.shard):
        yield f"{given.conformance_task} takes none of -n, --soak, --speed and --shard"
    if given.resume and (given.conformance_task or not given.report_dir):
        yield "--resume finishes a run, and needs its folder as --report-dir"
    if given.resume and getattr(given, "dist", None) == "each" and not given.every_gpu:
        yield "--resume cannot tell the copies of --dist each apart; use --every-gpu"
    if given.resume and given.soak:
        yield "a soak is one unbroken stretch of stress, so it takes no --resume"
    if given.soak and in_parallel:
        yield "--soak takes up the GPU's memory, so it cannot run under -n"
    if given.soak and repeats:
        yield "--soak repeats until its time is up, so it takes no --repeat"
    if given.soak and (given.engines or given.engine or given.suite):
        yield "--soak takes none of --engines, --engine and --suite"
    others = ("case", "cases", "fuzz", "suite", "engines", "engine", "speed", "soak")
    if given.tensors is not None and (other := next((o for o in others if vars(given)[o]), None)):
        yield f"--tensors runs one call as it was saved, so it takes no --{other}"
    if given.engines and given.engine:
        yield "--engine runs one engine and --engines all of them; give only one"
    if given.cudnn is not None and given.device.strip().lower() == "cpu":
        yield "--cudnn cannot be tested with --device cpu"
    if not given.speed and any("test_speed.py" in argument for argument in config.args):
        yield "the timing suite runs only with --speed"
    if given.speed:
        if in_parallel:
            yield "--speed needs the GPU to itself, so it cannot run under -n"
        if given.soak or given.engines or given.engine or given.suite or repeats:
            yield "--speed takes none of --soak, --engines, --engine, --suite and --repeat"
        if not hasattr(given, "benchmark_disable"):
            yield "--speed needs the plugin pytest-benchmark, which is not loaded"


def known_issues(files: Sequence[Path]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    try:
        for file in files:
            for entry in read_known_issues(file):
                if entries.setdefault(entry["id"], entry) != entry:
                    raise TomlError(f"{file}: another issue has the id {entry['id']!r}")
    except TomlError as error:
        raise pytest.UsageError(f"--known-issues {error}") from None
    return list(entries.values())


def user_lines(ids: Sequence[str], files: Sequence[str], root: Path) -> list[Line]:
    lines = []
    for text in ids:
        try:
            lines.append(Line(parse_case(text), ""))
        except CaseError as error:
            raise pytest.UsageError(f"--case {text[:200]!r}: {error}") from None
    for file in files:
        try:
            lines += lines_of_file_or_list(file, root / SHIPPED_LISTS)
        except CaseError as error:
            raise pytest.UsageError(f"--cases {error}") from None
    return lines
