"""Text from errors and files stays text, and what is made for sharing names nobody."""

import re
import socket
from pathlib import Path

import pytest

from cudnn_conformance.host.privacy import anonymous
from cudnn_conformance.host.terminal import printable
from tests.runs import convs_numbered

STEERING = "boom\x1b[2J\x1b]0;title\x07\n::error::one\r  ::stop-commands::x\n##[error]two"


def is_inert(output):
    return not re.search(r"(?m)[\x1b\x07]|^\s*::|##\[", output)


def test_code_and_ids_are_printed_as_they_are():
    line = "xla::Run() failed in test_conv.py::test_conv[conv-n1] on y[::2], ± 0 ## é"
    assert printable(line) == line


def test_a_run_prints_errors_and_stderr_as_text(suites):
    cases = convs_numbered(2)
    faults = {cases[0]: ["prints and says", STEERING], "path": "/lib\x1b[2J/libcudnn.so.9"}
    run = suites("-ra", cases=cases, faults=faults, gpu=True)
    assert "stderr has boom\\x1b[2J" in run.output
    assert is_inert(run.output), run.output
    assert STEERING in run.records[0]["reason"]


@pytest.mark.parametrize(
    "words",
    [("run", "--cases"), ("run", "--known-issues"), ("import",), ("errata",), ("accept",)],
    ids=" ".join,
)
def test_a_files_name_is_printed_as_text(suites, words):
    done = suites.command(*words, f"{STEERING}.txt", standin=False)
    assert "boom\\x1b[2J" in done.stderr
    assert is_inert(done.stderr)


def test_paths_and_names_are_taken_out_of_a_text(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu7.lab.example")
    monkeypatch.setenv("HOME", "/home/some one")
    text = "gpu7: no '/home/some one/work/a.so' or /data/x/b.cc:3 on gpu7.lab.example; n/2/k, 1 / 2"
    assert anonymous(text) == "HOST: no '.../a.so' or .../b.cc:3 on HOST; n/2/k, 1 / 2"


@pytest.mark.parametrize(
    "text",
    [
        *("nvrtc -I/scratch/secret/inc/x", "file:///data/secret/k.cubin", "in /scratch/secret"),
        *("/mnt/Top secret/a secret/lib.so", "/tmp/torchinductor_me", "cache_me on gpu7-ib0"),
    ],
)
def test_no_form_of_a_path_or_a_name_stays(monkeypatch, text):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu7")
    monkeypatch.setenv("HOME", "/home/me")
    assert not re.search("secret|_me|gpu7", anonymous(text))


def test_a_script_has_the_versions_but_no_host_path_or_stderr(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_HOST", "secret-node")
    (case,) = convs_numbered(1)
    faults = {"fwd:5": ["says", f"no {Path.home()}/secret/libcudnn.so.9"]}
    words = ("repro", case, "-p", "tests.standins.direct", "--backend", "cupy")
    script = suites.command(*words, faults=faults, gpu=True).stdout
    comment = "\n".join(re.findall(r"(?m)^#.*", script.partition("\nimport")[0]))
    for fact in ("Pretend GPU", "driver 580", "cuDNN 9.19.0", "no .../libcudnn.so.9"):
        assert fact in comment
    assert not re.search("secret|/pretend|stderr has", script)
