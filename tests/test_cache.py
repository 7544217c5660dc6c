"""What is kept from run to run is the same as made anew, and never another library's."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from cudnn_conformance.backends import BACKENDS, keeping
from cudnn_conformance.backends.common import Settings
from cudnn_conformance.checks import answers
from cudnn_conformance.host import cache
from cudnn_conformance.host.cache import Cache
from cudnn_conformance.ops import OPS, parse_case, trials_of
from cudnn_conformance.workers.worker import environment
from suites.references import REFERENCES
from tests.runs import ROOT

DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-1]),
    "one bit": lambda file: file.write_bytes(file.read_bytes().replace(b"value", b"valud")),
    "another's": lambda file: shutil.copy(Cache(file.parents[1], "kind").path("other"), file),
    "anyone's to write": lambda file: file.chmod(0o666),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_a_miss_and_is_made_again(tmp_path, damage):
    kept = Cache(tmp_path, "kind")
    kept.put("key", b"value")
    kept.put("other", b"else")
    DAMAGE[damage](kept.path("key"))
    assert kept.get("key") is None
    kept.put("key", b"value")
    assert kept.get("key") == b"value"


def test_a_folder_that_cannot_be_written_keeps_nothing(tmp_path):
    (tmp_path / "file").write_text("mine")
    Cache(tmp_path / "file", "kind").put("key", b"value")
    assert Cache(tmp_path / "file", "kind").get("key") is None


def test_what_was_used_longest_ago_makes_room_and_other_files_stay(tmp_path):
    kept = Cache(tmp_path, "kind", most_bytes=16_000)
    kept.put("too large", bytes(1001))
    for number in range(40):
        kept.put(str(number), bytes(980))
        os.utime(kept.path(str(number)), (number, number))
        (kept.folder / "notes.txt").write_bytes(bytes(20_000))
        assert kept.get("0")
    assert [n for n in range(40) if kept.get(str(n))] == [0, *range(25, 40)]
    assert len([*kept.folder.iterdir()]) == 17


@pytest.fixture
def shelf_for(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        for name in ("libcudnn.so.9", "libcudnn_heuristic.so.9", "errata.json"):
            (tmp_path / folder / name).write_text("9.19")

    def opened(folder="a", version="0.11", **settings):
        shelf, usual = keeping.Shelf(), {"cache": str(tmp_path), "card": "H100 580"}
        library = str(tmp_path / folder / "libcudnn.so.9")
        shelf.open(Settings("gpu", **usual | settings), version, library)
        return shelf

    return opened


def test_a_program_is_kept_for_the_very_same_libraries_alone(tmp_path, shelf_for, monkeypatch):
    monkeypatch.setenv("CUDNN_ERRATA_JSON_FILE", str(tmp_path / "b/errata.json"))
    shelf_for().put("conv", b"engine 7")
    assert shelf_for().get("conv") == b"engine 7"
    for other in ({"folder": "b"}, {"version": "0.12"}, {"card": "H100 590"}, {"find": True}):
        assert shelf_for(**other).get("conv") is None

    changes = [
        lambda: (tmp_path / "a/libcudnn_heuristic.so.9").write_text("9.20.1"),
        lambda: (tmp_path / "b/errata.json").write_text("engine 7"),
        lambda: monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_force_conv_nchw"),
        lambda: monkeypatch.setattr(keeping, "code_digest", lambda: "other"),
    ]
    for change in changes:
        shelf_for().put("conv", b"engine 7")
        change()
        assert shelf_for().get("conv") is None


def test_jax_gives_the_same_results_from_kept_programs(suites, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(suites.scratch))
    cases = [OPS[op].canary for op in ("conv", "rnn")]

    def run():
        done = suites("--backend", "jax", "--device", "cpu", cases=cases, standin=False)
        assert done.verdicts == dict.fromkeys(cases, "pass"), done.output
        files = sorted((suites.scratch / "programs").iterdir())
        return [r["share_of_bound"] for r in done.records], files, [f.stat().st_ino for f in files]

    first = run()
    assert len(first[1]) == len(cases)
    assert run() == first


def test_torch_compile_does_not_keep_what_it_chose_for_another_cudnn(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    for name in ("FX_GRAPH", "AUTOGRAD"):
        monkeypatch.setenv(f"TORCHINDUCTOR_{name}_CACHE", "1")
    variables = environment(BACKENDS["torch"], Settings("cpu"), None)
    command = [sys.executable, "-m", "tests.standins.choosing_program"]
    printed = subprocess.check_output(command, cwd=ROOT, env=variables, text=True)
    assert printed.splitlines() == ["old 9.0", "new 8.0"]


HUGE = "conv-n7000000-c8-k8-in8x8-kernel3x3-fp16-nhwc"


@pytest.mark.parametrize("case", [HUGE, *(op.canary for op in OPS.values())])
def test_kept_answers_are_those_that_were_solved(tmp_path, monkeypatch, case):
    monkeypatch.setattr(answers, "LEAST_SECONDS", 0)
    monkeypatch.setattr(answers, "BYTES_PER_SECOND", 2**80)
    case, kept = parse_case(case), answers.Answers(tmp_path)
    puzzle = answers.Puzzle(trials_of, case, REFERENCES[case.op])
    solved = kept.solve(puzzle, seed=1)
    monkeypatch.setattr(answers.Puzzle, "solve", lambda *_: ())
    for fresh, again in zip(solved, kept.solve(puzzle, seed=1), strict=True):
        assert [*map(type, (fresh, *fresh.inputs.values()))] == [
            *map(type, (again, *again.inputs.values()))
        ]
        for part in ("inputs", "expected", "bounds"):
            np.testing.assert_equal(getattr(again, part), getattr(fresh, part))
    assert kept.solve(puzzle, seed=2) == ()
    monkeypatch.setattr(answers, "code_digest", lambda: "other")
    assert kept.solve(puzzle, seed=1) == ()


@pytest.mark.parametrize("named", ["elsewhere", "off"])
def test_a_cache_that_is_moved_or_off_leaves_the_home_folder_alone(suites, monkeypatch, named):
    monkeypatch.setenv("CUDNN_CONFORMANCE_CACHE", named)
    run = suites.command("run", "--case", "conv-n1-c1-k1-in4-kernel2-fp32-nchw")
    assert (run.returncode, (suites.scratch / ".cache").exists()) == (0, False), run.stdout
