"""The page, as headless Chromium shows it."""

import os
import re
import shutil
import subprocess
import time
from html import unescape

import pytest

from tests.folders import CASE, card, failed, invoke, passed, swept, timed, write_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --dump-dom"""
HOSTILE = "</script><script>document.title='taken'</script><img src=x onerror=alert(1)> {{ 7*7 }}"


def page(folder, *runs, options=()):
    folders = [
        write_run(folder / f"night{n}", run, cudnn=f"9.{n}") for n, run in enumerate(runs, 1)
    ]
    assert invoke("report", *folders, "-o", folder / "report.html", *options).exit_code == 0
    return folder / "report.html"


def shown(file, filter_words=""):
    """The document once its script has run, without the data that the script reads."""
    flags = [*FLAGS.split(), f"--user-data-dir={file.parent / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"{file.as_uri()}#filter={filter_words}"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=100, check=True).stdout
    return re.sub(r"<(script|style).*?</\1>", "", dom, flags=re.DOTALL)


def text_of(dom):
    return " ".join(unescape(re.sub("<[^>]*>", " ", dom)).split())


@needs_chromium
def test_the_page_has_the_verdict_first_and_filters_its_findings(tmp_path):
    flake = {"backend": "jax", "verdict": "error", "status": "CUDNN_STATUS_EXECUTION_FAILED"}
    file = page(
        tmp_path,
        [swept(9), timed(100), failed(**flake, failures=1, attempts=10, reason=HOSTILE)],
        [swept(), timed(100), passed(backend="jax", attempts=20)],
        [
            swept(7),
            timed(150),
            failed(**flake, failures=1, attempts=10, reason=HOSTILE, gpu=card(index=1)),
        ],
    )
    dom = shown(file)
    text = text_of(dom)
    parts = [
        "Regression New failures: 1; New intermittent failures: 1; Slowdowns: 1.",
        "cuDNN in cupy, torch, jax 9.2 9.3",
        "Op, backend and type",
        "Time of each pass, after over before",
        "node1:1 H100",
        "mismatch, dgrad engine 7, in cupy",
        f"pytest suites --case {CASE} --backend cupy",
        HOSTILE,
        "first seen in night1; in 2 of the runs since, 2 of 40 attempts failed (5%)",
        "first seen in night1, last in night1",
        "Time, over that of the first run",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "<title>cuDNN conformance: regression</title>" in dom
    assert "<img" not in dom
    assert not re.search(r"https?:|<link|src=[\"']", file.read_text())

    filtered = text_of(shown(file, "JAX+execution_failed"))
    assert "CUDNN_STATUS_EXECUTION_FAILED, in jax" in filtered
    assert "dgrad engine 7, in cupy" not in filtered


@needs_chromium
def test_a_page_of_many_failures_builds_only_what_it_shows(tmp_path):
    cases = [CASE.replace("n2", f"n{n}") for n in range(1, 10_001)]
    file = page(tmp_path, [failed(case=case, engine=n % 200) for n, case in enumerate(cases)])
    began = time.monotonic()
    dom = shown(file)
    assert time.monotonic() - began < 30
    assert dom.count('class="row"') == 300
    assert cases[-1] in shown(file, "n10000-")


@pytest.mark.parametrize(
    ("records", "verdict"),
    [
        ([passed(), failed(backend="jax", known="an-issue")], "Passed"),
        ([failed()], "Failed"),
        ([passed(gpu=None, cudnn=False)], "Cannot tell"),
    ],
)
def test_one_run_has_a_verdict_of_its_own(tmp_path, records, verdict):
    assert f"<h1>{verdict}</h1>" in page(tmp_path, records).read_text()


def test_a_page_replaces_only_a_page_or_an_empty_file(tmp_path):
    run, file = write_run(tmp_path / "run", [passed()]), tmp_path / "gate.toml"
    file.write_text("[thresholds]")
    refused = invoke("report", run, "--config", file, "-o", file)
    assert (refused.exit_code, file.read_text()) == (2, "[thresholds]")
    assert "`report` did not write" in refused.stderr
    file.write_text("")
    assert [invoke("report", run, "-o", file).exit_code for _ in range(2)] == [0, 0]


def test_a_page_never_replaces_a_runs_own_file(tmp_path):
    run = write_run(tmp_path / "run", [passed()])
    assert invoke("report", run, "-o", run / "results.jsonl").exit_code == 2
    assert "is not a run's folder" in invoke("report", tmp_path, "-o", tmp_path / "a.html").stderr
