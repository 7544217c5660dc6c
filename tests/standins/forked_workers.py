"""Has a run that was forked fork its stand-in workers too, as most start several."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

from cudnn_conformance.workers import worker
from tests.forking import PARENT, SERVER_VARIABLE, Forked


def start(command, **settings):
    *python, module, descriptor, _, cudnn = command
    if cudnn or python != worker.serve_command(None):
        return subprocess.Popen(command, **settings)
    with Path(os.devnull).open() as nothing:
        files = {0: nothing.fileno(), 1: settings["stdout"].fileno()}
        files |= {2: settings["stderr"].fileno()} | {own: own for own in settings["pass_fds"]}
        words = [*python, module, descriptor, PARENT, cudnn]
        return Forked(words, files, Path.cwd(), settings["env"])


def install():
    if SERVER_VARIABLE in os.environ:
        worker.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})
