"""The options of `pytest suites`, checked before anything runs."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from ..backends import BACKENDS
from ..cases import CaseError, parse_case
from ..cases.lists import read_file_or_list
from ..cases.ops import CASE_TYPES
from ..checks.admission import beyond_the_host
from ..checks.scope import ALL, PRECOMPILED, ScopeError, read_pin
from ..libcudnn.candidate import CandidateError, library_folder
from ..records.folder import FolderError, check_unused
from ..records.known_file import Entry, read_known_issues
from ..records.toml_file import TomlError
from .interpreters import Interpreter, interpreters

SHIPPED_ISSUES = "suites/known_issues.toml"
SHIPPED_LISTS = "suites/lists"
DEVICES = ("auto", "gpu", "cpu")
TIERS = ("smoke", "standard", "nightly")
SELECTIONS = ("get", "find")
DIRECT_SUITES = ("memory", "selection")
SUITES = (*CASE_TYPES, *DIRECT_SUITES, "network", "params", "dispatch")
MAX_SHARDS = 10_000
DEFAULT_TIMEOUT = 120
DEFAULT_SEARCH_BUDGET = 300
MAX_TIMEOUT = 24 * 3600
MAX_SECONDS = 30 * 24 * 3600
MAX_REPEAT = 100_000
MAX_FUZZ = 200_000


@dataclass(frozen=True)
class Options:
    backends: list[str]  # those named; none means all that are installed
    device: str
    tier: str
    cases: list[str]  # canonical ids; any replace the tier
    report_dir: str | None
    case_timeout: float
    seed: int
    repeat: int
    soak: float | None
    deterministic: bool
    search_budget: float
    known_issues: list[Entry]
    select: str
    engines: str | None  # all or precompiled
    engine: str | None  # PASS:ID
    fuzz: int
    suites: list[str]
    speed: bool
    cudnn: str | None
    pythons: dict[str, Interpreter]
    every_gpu: bool
    shard: list[int] | None  # which, of how many
    night: str | None  # the date, in a phase of `nightly`
    deadline: float | None  # tests that would begin later are dropped from the plan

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
    def variant(self) -> str:
        ways = {"deterministic": self.deterministic, "soak": self.soak}
        ways["find"] = self.select == "find"
        return ",".join(way for way, chosen in ways.items() if chosen)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("cudnn-conformance").addoption
    add(
        "--backend",
        action="append",
        default=[],
        metavar="NAMES",
        help=f"any of {','.join(BACKENDS)} (default: those installed)",
    )
    add(
        "--device",
        default="auto",
        metavar="|".join(DEVICES),
        help="gpu fails without a working GPU; cpu does not test cuDNN (default: auto)",
    )
    add("--tier", default="standard", metavar="|".join(TIERS), help="default: standard")
    for option, metavar, what in (
        ("--case", "ID", "this case"),
        ("--cases", "FILE|LIST", "a file's cases, or a shipped list such as networks or limits,"),
    ):
        text = f"run {what} instead of the tier; repeatable"
        add(option, action="append", default=[], metavar=metavar, help=text)
    add("--report-dir", metavar="DIR", help="the run's folder (default: a new one under reports/)")
    add(
        "--case-timeout",
        default=str(DEFAULT_TIMEOUT),
        metavar="SECONDS",
        help=f"per attempt, without a worker's start-up (default: {DEFAULT_TIMEOUT})",
    )
    add("--fuzz", metavar="N", help="run N random valid cases instead of the tier")
    add("--seed", default="0", metavar="S", help="the seed of fuzzed cases and data (default: 0)")
    add(
        "--suite",
        action="append",
        default=[],
        metavar="NAMES",
        help=f"only these of {','.join(SUITES)}; memory and selection then take your cases too",
    )
    add(
        "--select",
        default="get",
        metavar="|".join(SELECTIONS),
        help="choose algorithms by cuDNN's heuristics, or by timing them (default: get)",
    )
    add(
        "--engines",
        metavar=f"{ALL}|{PRECOMPILED}",
        help="also run every engine on offer, or those that need no compiling, through cupy",
    )
    add("--engine", metavar="PASS:ID", help="run only this engine, as in dgrad:7")
    add("--repeat", default="1", metavar="N", help="run every case N times, into one record")
    add("--soak", metavar="MINUTES", help="interleave the cases under stress for that long")
    add(
        "--deterministic",
        action="store_true",
        help="ask for determinism, and fail where a framework that promises it is not repeatable",
    )
    add(
        "--search-budget",
        default=str(DEFAULT_SEARCH_BUDGET),
        metavar="SECONDS",
        help=f"per process, to find culprits or to shrink (default: {DEFAULT_SEARCH_BUDGET})",
    )
    add(
        "--known-issues",
        action="append",
        default=[],
        metavar="FILE",
        help="your own known issues, besides those that ship; repeatable",
    )
    add("--speed", action="store_true", help="run the timing suite, alone")
    add("--cudnn", metavar="DIR", help="test the cuDNN libraries in DIR")
    add(
        "--python",
        action="append",
        default=[],
        metavar="BACKEND=PATH",
        help="run that backend under another interpreter; repeatable",
    )
    add("--every-gpu", action="store_true", help="run every test on each visible GPU")
    add("--shard", metavar="I/N", help="run the I-th of N parts of the cases, counted from 1")
    add("--conformance-night", help=argparse.SUPPRESS)
    add("--conformance-deadline", type=float, help=argparse.SUPPRESS)
    add("--conformance-task", help=argparse.SUPPRESS)  # how `shrink` and `repro` get here


def read_options(config: pytest.Config) -> Options:
    if hasattr(config, "workerinput"):
        return Options(**config.workerinput["conformance_options"])
    given = config.option
    check_combination(config)
    is_fuzz_phase = given.conformance_night and given.fuzz  # the other phases ran the user's cases
    options = Options(
        backends=choices("--backend", given.backend, [*BACKENDS]),
        device=choice("--device", given.device, DEVICES),
        tier=choice("--tier", given.tier, TIERS),
        cases=[] if is_fuzz_phase else user_cases(given.case, given.cases, config.rootpath),
        report_dir=report_dir(given.report_dir),
        case_timeout=number("--case-timeout", given.case_timeout, MAX_TIMEOUT),
        seed=whole_number("--seed", given.seed, 0, 2**63),
        repeat=whole_number("--repeat", given.repeat, 1, MAX_REPEAT),
        soak=soak_minutes(config),
        deterministic=given.deterministic,
        search_budget=number("--search-budget", given.search_budget, MAX_SECONDS),
        known_issues=known_issues(
            [config.rootpath / SHIPPED_ISSUES, *map(Path, given.known_issues)]
        ),
        select=choice("--select", given.select, SELECTIONS),
        engines=None
        if given.engines is None
        else choice("--engines", given.engines, (ALL, PRECOMPILED)),
        engine=None if given.engine is None else pinned(given.engine),
        fuzz=0 if given.fuzz is None else whole_number("--fuzz", given.fuzz, 1, MAX_FUZZ),
        suites=choices("--suite", given.suite, SUITES),
        speed=given.speed,
        cudnn=None if given.cudnn is None else cudnn_folder(given.cudnn),
        pythons=interpreters(given.python),
        every_gpu=given.every_gpu,
        shard=None if given.shard is None else shard(given.shard),
        night=given.conformance_night,
        deadline=given.conformance_deadline,
    )
    check_any_can_be_judged(options)
    return options


def check_any_can_be_judged(options: Options) -> None:
    """Among others, such a case is only `unsupported`."""
    patience = math.inf if options.speed else options.case_timeout
    reasons = (beyond_the_host(parse_case(case), patience) for case in options.cases)
    if not options.fuzz and (why := next(reasons, None)) and all(reasons):
        raise pytest.UsageError(f"{options.cases[0]} is {why}")


def check_combination(config: pytest.Config) -> None:
    given = config.option
    in_parallel = bool(getattr(given, "tx", None))
    if given.conformance_task and (given.soak or in_parallel or given.speed or given.shard):
        raise pytest.UsageError(
            f"{given.conformance_task} takes none of -n, --soak, --speed and --shard"
        )
    if given.soak and (given.engines or given.engine or given.suite):
        raise pytest.UsageError("--soak takes none of --engines, --engine and --suite")
    if given.engines and given.engine:
        raise pytest.UsageError("--engine runs one engine and --engines all of them; give only one")
    if given.cudnn is not None and given.device.strip().lower() == "cpu":
        raise pytest.UsageError("--cudnn cannot be tested with --device cpu")
    if not given.speed and any("test_speed.py" in argument for argument in config.args):
        raise pytest.UsageError("the timing suite runs only with --speed")
    if given.speed:
        if in_parallel:
            raise pytest.UsageError("--speed needs the GPU to itself, so it cannot run under -n")
        if given.soak or given.engines or given.engine or given.suite or given.repeat != "1":
            raise pytest.UsageError(
                "--speed takes none of --soak, --engines, --engine, --suite and --repeat"
            )
        if not hasattr(given, "benchmark_disable"):
            raise pytest.UsageError(
                "--speed needs the plugin pytest-benchmark, which is not loaded"
            )


def cudnn_folder(text: str) -> str:
    try:
        return str(library_folder(Path(text).expanduser()))
    except (CandidateError, OSError) as error:
        raise pytest.UsageError(f"--cudnn: {error}") from None


def shard(text: str) -> list[int]:
    which, slash, count = (part.strip() for part in text.partition("/"))
    if not slash:
        raise pytest.UsageError(f"--shard: {text!r} is not I/N, as in 2/8")
    total = whole_number("--shard", count, 1, MAX_SHARDS)
    return [whole_number("--shard", which, 1, total), total]


def pinned(text: str) -> str:
    try:
        return read_pin(text)
    except ScopeError as error:
        raise pytest.UsageError(f"--engine: {error}") from None


def choices(option: str, texts: Sequence[str], allowed: Sequence[str]) -> list[str]:
    names = (name for text in texts for name in text.replace(",", " ").split() or [""])
    return list(dict.fromkeys(choice(option, name, allowed) for name in names))


def choice(option: str, text: str, allowed: Sequence[str]) -> str:
    if text.strip().lower() not in allowed:
        raise pytest.UsageError(f"{option}: {text!r} is not one of {', '.join(allowed)}")
    return text.strip().lower()


def number(option: str, text: str, most: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= most:
        raise pytest.UsageError(f"{option}: {text!r} is not a number above 0 and up to {most:,}")
    return value


def whole_number(option: str, text: str, least: int, most: int) -> int:
    if not text.isdecimal() or not least <= float(text) <= most:
        raise pytest.UsageError(
            f"{option}: {text!r} is not a whole number from {least} to {most:,}"
        )
    return int(text)


def soak_minutes(config: pytest.Config) -> float | None:
    if config.option.soak is None:
        return None
    if getattr(config.option, "tx", None):
        raise pytest.UsageError("--soak takes up the GPU's memory, so it cannot run under -n")
    if config.option.repeat != "1":
        raise pytest.UsageError("--soak repeats until its time is up, so it takes no --repeat")
    return number("--soak", config.option.soak, MAX_SECONDS // 60)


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


def user_cases(ids: Sequence[str], files: Sequence[str], root: Path) -> list[str]:
    cases = []
    for text in ids:
        try:
            cases.append(parse_case(text))
        except CaseError as error:
            raise pytest.UsageError(f"--case {text[:200]!r}: {error}") from None
    for file in files:
        try:
            cases += read_file_or_list(file, root / SHIPPED_LISTS)
        except CaseError as error:
            raise pytest.UsageError(f"--cases {error}") from None
    return list(dict.fromkeys(case.id for case in cases))


def report_dir(text: str | None) -> str | None:
    if text is None:
        return None
    try:
        check_unused(Path(text))
    except (FolderError, OSError) as error:
        raise pytest.UsageError(f"--report-dir: {error}") from None
    return text
