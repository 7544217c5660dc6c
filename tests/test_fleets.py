"""Several cards, hosts and shards, and merging their folders."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.folders import invoke, passed, write_run
from tests.runs import ROOT, Run, convs_numbered

CASES = convs_numbered(12)


def cards_of(run):
    return {(record["gpu"]["host"], record["gpu"]["index"]) for record in run.records}


def test_processes_spread_over_the_cards(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", "2")
    run = suites("-n", "2", cases=CASES, gpu=True)
    assert (run.code, len(run.records)) == (0, 12), run.output
    assert cards_of(run) == {("here", 0), ("here", 1)}
    assert len(run.description["environment"]["gpus"]) == 2


def test_a_bad_card_stands_out(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", "2")
    faults = {CASES[0]: ["on card", "GPU-here-1", "wrong"]}
    run = suites("--every-gpu", cases=CASES[:2], faults=faults, gpu=True)
    assert (run.code, len(run.records), run.description["finished"]) == (1, 4, True), run.output
    rows = [" ".join(line.split()) for line in run.output.splitlines() if line.startswith("here:")]
    assert rows == ["here:1 Pretend GPU 2 - - 1 - 1", "here:0 Pretend GPU 2 - - - - -"]


def test_every_gpu_never_leaves_a_card_out(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", "2")
    run = suites("--every-gpu", "--tx", "popen", cases=CASES[:1], gpu=True)
    assert (run.code, run.records) == (1, [])
    assert "needs a --tx for each of the 2 cards" in run.description["stopped_early"]


def test_auto_fits_the_processes_to_the_gpus_memory(suites):
    assert "created: 1/1 worker" in suites("-n", "auto", cases=CASES[:1], gpu=3 * 2**30).output


def test_auto_fits_the_processes_to_the_hosts_memory(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_HOST_BYTES", str(7 * 2**30))
    assert "created: 2/2 workers" in suites("-n", "auto", cases=CASES[:1], gpu=2**36).output


def host_on_loopback(stack, suites, name, **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    server = subprocess.Popen(
        [sys.executable, "-u", "-m", "execnet.script.socketserver", address],
        cwd=ROOT,
        env=suites.environment(**variables) | {"STANDIN_HOST": name},
        stdout=subprocess.PIPE,
        text=True,
    )
    stack.enter_context(server)
    stack.callback(server.kill)
    next(line for line in server.stdout if "Accept loop" in line)
    return ["--tx", f"socket={address}"]


def test_hosts_join_through_xdist_from_a_machine_without_a_gpu(suites):
    with ExitStack() as stack:
        hosts = [
            word for name in ("a", "b") for word in host_on_loopback(stack, suites, name, gpu=True)
        ]
        run = suites("--dist", "load", *hosts, "--device", "gpu", cases=CASES)
    assert (run.code, run.description["finished"]) == (0, True), run.output
    assert cards_of(run) == {("a", 0), ("b", 0)}
    environment = run.description["environment"]
    assert (environment["device"], environment["frameworks"]["standin"]["version"]) == (
        "gpu",
        "1.0",
    )


def test_a_host_without_its_gpu_stops_the_run(suites):
    with ExitStack() as stack:
        host = host_on_loopback(stack, suites, "a")
        run = suites("--dist", "load", *host, "--device", "gpu", cases=CASES)
    assert (run.code, run.records, run.description["finished"]) == (1, [], False)
    assert "no NVIDIA driver is installed" in run.description["stopped_early"]


def test_shards_merge_into_the_whole_run(suites, tmp_path):
    shards = [suites("--shard", f"{which}/2", cases=CASES, gpu=True) for which in (1, 2)]
    assert all(0 < len(shard.records) < 12 for shard in shards)
    assert invoke("merge", *(s.folder for s in shards), "-o", tmp_path / "both").exit_code == 0
    merged = Run(0, "", tmp_path / "both")
    assert sorted(record["case"] for record in merged.records) == sorted(CASES)
    assert invoke("gate", merged.folder, merged.folder).exit_code == 0

    assert (
        "lacks the shards 2/2" in invoke("merge", shards[0].folder, "-o", tmp_path / "one").stderr
    )
    assert invoke("gate", tmp_path / "one", tmp_path / "one").exit_code == 2
    invoke("merge", tmp_path / "one", shards[1].folder, "-o", tmp_path / "late")
    assert json.loads((tmp_path / "late/run.json").read_text())["finished"]


@pytest.mark.parametrize(
    ("names", "into", "told"),
    [
        (["a", "a"], "new", "the same run is there twice"),
        (["a", "b"], "a", "already holds a run"),
        (["a", "absent"], "new", "is not a run's folder"),
        (["a", "cut"], "new", "line 1: damaged"),
    ],
)
def test_merge_refuses_and_leaves_everything_as_it_was(tmp_path, names, into, told):
    for name in ("a", "b", "cut"):
        write_run(tmp_path / name, [passed()])
    (tmp_path / "cut/results.jsonl").write_text('{"suite')
    files = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    result = invoke("merge", *(tmp_path / name for name in names), "-o", tmp_path / into)
    assert result.exit_code == 2
    assert told in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == files
