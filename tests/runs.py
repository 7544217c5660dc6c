"""Running `pytest suites` as a user does, in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from tests import forking

ROOT = Path(__file__).parents[1]
DIRECT = ("-p", "tests.standins.direct", "--backend", "cupy")
DIRECT_CONV = "conv-n2-c4-k6-in7x6-kernel3x3-pad1x1-fp16-nhwc"


@dataclass
class Run:
    code: int
    output: str
    folder: Path

    @property
    def records(self):
        lines = (self.folder / "results.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def rewrite(self, **keys):
        lines = [json.dumps(record | keys) + "\n" for record in self.records]
        (self.folder / "results.jsonl").write_text("".join(lines))

    @property
    def by_case(self):
        return {record["case"]: record for record in self.records}

    @property
    def verdicts(self):
        return {case: record["verdict"] for case, record in self.by_case.items()}

    @property
    def description(self):
        return json.loads((self.folder / "run.json").read_text())


@dataclass
class Suites:
    scratch: Path
    runs: int = 0

    def next_command(self, options, cases, standin):
        self.runs += 1
        self.folder = self.scratch / f"run{self.runs}"
        command = [sys.executable, "-m", "pytest", "suites", "-p", "no:cacheprovider"]
        command += ["-p", "xdist", "--report-dir", str(self.folder)]
        command += ["-p", "tests.standins.plugin"] * standin
        command += [word for case in cases for word in ("--case", case)]
        return [*command, *map(str, options)]

    def start(self, *options, cases=(), faults=None, gpu=False, standin=True, file_bytes=None):
        """Nothing of it is forked, so that signals and limits act as they do for a user."""
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
        return subprocess.Popen(
            self.next_command(options, cases, standin),
            cwd=ROOT,
            env=self.environment(faults, gpu) | {"STANDIN_NO_HEAD_STARTS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=limit if file_bytes else None,
        )

    def environment(self, faults=None, gpu=False):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        pretended = {"STANDIN_GPU_BYTES": str(2**33 if gpu is True else gpu)} if gpu else {}
        return {
            **inherited,
            **pretended,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "STANDIN_FAULTS": json.dumps(faults or {}),
            "STANDIN_STATE": str(self.scratch),
        }

    def command_environment(self, faults=None, gpu=False):
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        return self.environment(faults, gpu) | {"PYTHONPATH": path, "HOME": str(self.scratch)}

    def finish(self, process):
        output, _ = process.communicate(timeout=600)
        return Run(process.returncode, output, self.folder)

    def __call__(self, *options, cases=(), faults=None, gpu=False, standin=True, file_bytes=None):
        if file_bytes:
            return self.finish(
                self.start(
                    *options,
                    cases=cases,
                    faults=faults,
                    gpu=gpu,
                    standin=standin,
                    file_bytes=file_bytes,
                )
            )
        # pytest would warn that it cannot rewrite the plugins, which are imported already.
        command = self.next_command(["--assert=plain", *options], cases, standin)
        done = forking.run(command, ROOT, self.environment(faults, gpu), stderr=subprocess.STDOUT)
        return Run(done.returncode, done.stdout, self.folder)

    def command(self, *words, faults=None, standin=True, gpu=False):
        """`cudnn-conformance`, with its output streams apart."""
        plugin = ["-p", "tests.standins.plugin"] * standin
        plugin += ["--backend", "standin"] * (standin and "--backend" not in words)
        return forking.run(
            [sys.executable, "-m", "cudnn_conformance", *words, *plugin],
            cwd=self.scratch,
            env=self.command_environment(faults, gpu),
        )

    @property
    def worker_pids(self):
        return [int(path.stem) for path in self.scratch.glob("*.pid")]


def cut(folder, records):
    """Leaves a run as a loss of power does, in the middle of a record."""
    lines = (folder / "results.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "results.jsonl").write_bytes(b"".join(lines[:records]) + lines[records][:40])
    run = json.loads((folder / "run.json").read_text()) | {"finished": False}
    del run["ended"], run["records"]
    (folder / "run.json").write_text(json.dumps(run))


def convs_numbered(count):
    return [f"conv-n{n}-c2-k3-in5x4-kernel2x2-fp32-nchw" for n in range(1, count + 1)]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
