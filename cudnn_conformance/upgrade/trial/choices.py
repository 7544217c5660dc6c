"""Sorting the options of `run` that `upgrade` was given."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from ...capture.workload import Workload, workload_in
from ...host.launch import ROOT
from ...plugin.options import user_lines
from ...records.folder import FolderError

REFUSED = {
    "--cudnn": "name the library as CANDIDATE, or with --baseline",
    "--resume": "the same command goes on by itself, with the side that is missing",
    "--speed": "it times both sides by itself",
    **dict.fromkeys(("--report-dir", "--junit-xml", "--junitxml"), "it writes to -o DIR"),
    **dict.fromkeys(("--shard", "--tensors"), "use `run` and `gate` for that"),
}
# The timings run alone, and judge no values.
NOT_TIMED = ("--engines", "--engine", "--suite", "--repeat", "--fuzz", "--soak", "--tx", "--dist")


@dataclass(frozen=True)
class Choices:
    of_both: list[str]
    of_checks: list[str]
    backends: list[str]
    workload: Workload | None
    sweeps: bool


def sorted_out(options: Sequence[str]) -> Choices:
    for flag in (option.partition("=")[0] for option in options):
        if flag in REFUSED:
            raise FolderError(f"upgrade takes no {flag}: {REFUSED[flag]}")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flag in (*NOT_TIMED, "--backend", "--case", "--cases"):
        parser.add_argument(flag, dest=flag, action="append", default=[])
    parser.add_argument("-n", "--numprocesses")
    parser.add_argument("--every-gpu", action="store_true")
    try:
        known, rest = parser.parse_known_args(options)
        given = vars(known)
        lines = user_lines(given["--case"], given["--cases"], ROOT)
    except (argparse.ArgumentError, pytest.UsageError) as error:
        raise FolderError(str(error)) from None
    of_checks = [f"{flag}={value}" for flag in NOT_TIMED for value in given[flag]]
    is_spread = known.every_gpu or given["--tx"] or given["--soak"]
    processes = known.numprocesses or (None if is_spread else "auto")
    of_checks += ["--every-gpu"] * known.every_gpu + [f"-n{processes}"] * bool(processes)
    backends = ",".join(given["--backend"]).lower().replace(",", " ").split()
    workload = workload_in(lines) if lines else None
    return Choices(rest, of_checks, backends, workload, bool(given["--engines"]))
