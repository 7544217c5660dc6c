"""`watch` on real cuDNN."""

import json
import sys
from importlib.util import find_spec

import pytest

from tests.runs import ROOT

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not find_spec("torch"), reason="needs torch")]

PROGRAM = [sys.executable, str(ROOT / "tests/standins/watched_program.py")]


def watched(suites, *names):
    done = suites.command("watch", "-o", "calls", "--", *PROGRAM, *names, standin=False)
    assert done.returncode == 0, done.stderr
    return json.loads((suites.scratch / "calls/watch.json").read_text()), done.stderr


def test_every_op_is_watched_and_none_is_blamed(suites):
    summary, told = watched(suites, "every_op", "overflowing", "in_a_graph", "compiled")
    calls, ops = summary["calls"], {case.partition("-")[0] for case in summary["cases"]}
    assert (summary["device"], summary["bad_calls"]) == ("gpu", []), told
    assert (calls["unexplained"], calls["unwatched"], calls["overflow"] > 0) == (0, 1, True), told
    assert ops >= {"conv", "convtranspose", "bnorm", "rnn", "gridsample", "ctc"}


def test_the_known_defects_are_caught_and_fail_again(suites):
    import torch

    stack = torch.__version__[:4], torch.backends.cudnn.version() // 100
    if (*stack, *torch.cuda.get_device_capability()) != ("2.11", 919, 9, 0):
        pytest.skip("they were seen in PyTorch 2.11 with cuDNN 9.19, on Hopper")
    summary, told = watched(suites, "known_defects")
    for issue in ("half-tile-nan", "stale-dy-strides", "ctc-empty-labels", "small-rnn-fp16"):
        assert f"{issue} (cuDNN" in told
    for name in (name for name in summary["bad_calls"] if name.startswith("attention")):
        run = suites(
            "--tensors", suites.scratch / "calls" / name, "--backend", "torch", standin=False
        )
        assert [*run.verdicts.values()] == ["mismatch"], run.output
