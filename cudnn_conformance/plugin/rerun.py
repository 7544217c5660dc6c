"""The command that runs one failed test again, as it ran."""

import math
import os
import shlex
from collections.abc import Iterator

from ..doctor.variables import SKIP_CHECK
from ..host.launch import COMMAND_VARIABLE
from ..ops import CASE_TYPES
from ..records import Failure, Record
from ..records.keys import CASE_SUITES
from .options import DEFAULT_TIMEOUT, MAX_REPEAT, Options

EXPECTED_FAILURES = 5  # in the rerun of a failure that comes only sometimes


def rerun_command(record: Record, options: Options, failure: Failure | None = None) -> str:
    if options.tensors:
        words = ["--tensors", options.tensors]
    elif record.op:
        has_a_culprit = (record.culprit or "").split("-")[0] in CASE_TYPES
        has_a_culprit &= record.culprit != record.case  # a view brings its own twin
        words = ["--case", str(record.culprit)] * has_a_culprit + ["--case", record.case]
    else:
        words = ["-k", f"{record.case}-{record.backend}"]
    words += ["--backend", record.backend, "--device", "gpu" if record.gpu else "cpu"]
    words += how_it_ran(record, options, failure.pin if failure else None)
    if options.soak:
        words += ["--soak", f"{options.soak:g}"]
    elif failure and failure.is_intermittent and not record.culprit:
        repeat = math.ceil(EXPECTED_FAILURES * record.attempts / failure.count)
        words += ["--repeat", str(min(repeat, MAX_REPEAT))]
    words += ["--deterministic"] * options.deterministic
    if options.seed:
        words += ["--seed", str(options.seed)]
    if options.case_timeout != DEFAULT_TIMEOUT:
        words += ["--case-timeout", f"{options.case_timeout:g}"]
    needs_leave = options.cudnn and record.backend == "torch" and SKIP_CHECK in os.environ
    command = f"{os.environ.get(COMMAND_VARIABLE, 'pytest suites')} {shlex.join(words)}"
    return f"{SKIP_CHECK}=1 {command}" if needs_leave else command


def how_it_ran(record: Record, options: Options, pin: str | None) -> Iterator[str]:
    if record.suite in CASE_SUITES:
        yield from ["--speed"] if options.speed else ["--suite", record.suite]
    if record.suite in ("launches", "memory", "views"):
        yield from ("-k", record.variant.partition(",")[0])
    if record.engines is not None and record.suite != "selection":
        if pin and not record.culprit:
            yield from ("--engine", pin)
        elif scope := options.engine or options.engines:
            yield from ("--engine" if options.engine else "--engines", scope)
    if options.select == "find":
        yield from ("--select", "find")
    if options.cudnn:
        yield from ("--cudnn", options.cudnn)
    if python := options.pythons.get(record.backend):
        yield from ("--python", f"{record.backend}={python['path']}")
