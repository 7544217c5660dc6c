"""Gathering the facts, without importing a framework into this process."""

import ctypes
import json
import os
import sys
import tempfile
from pathlib import Path

from ..host.gpus import NoGpu, visible_gpu
from .facts import Installation, Machine
from .inspectors import cuda_text
from .processes import run_for
from .variables import WATCHED
from .wheels import cudnn_wheels, wheel_libraries

INSPECTION_SECONDS = 120
UNSTARTED = '{"step": "import", "errors": {}}'


def inspect_machine() -> Machine:
    try:
        gpu, why_no_gpu = visible_gpu(), None
    except NoGpu as error:
        gpu, why_no_gpu = None, str(error)
    library_path = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return Machine(
        gpu=gpu,
        why_no_gpu=why_no_gpu,
        driver_cuda=driver_cuda(),
        wheels=cudnn_wheels(),
        wheel_libraries=wheel_libraries(),
        variables={name: os.environ[name] for name in WATCHED if name in os.environ},
        library_path=[os.path.realpath(folder) for folder in library_path],
    )


def driver_cuda() -> str | None:
    number = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(number))
    except OSError:
        return None
    return cuda_text(number.value) if number.value else None


def inspect_backend(name: str, seconds: float = INSPECTION_SECONDS) -> Installation:
    with tempfile.TemporaryDirectory() as folder:
        notebook = Path(folder, "facts.json")
        command = [sys.executable, "-P", "-m", f"{__package__}.probe", name, str(notebook)]
        ending = run_for(seconds, command, os.environ)
        facts = json.loads(notebook.read_text() if notebook.exists() else UNSTARTED)
    if step := facts.pop("step"):
        last_words = ending.output.splitlines()[-2:]
        facts["errors"][step] = ": ".join([f"the process {ending.how}", *last_words])
    return Installation(name, **facts, log=ending.output)
