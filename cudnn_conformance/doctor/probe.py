"""The process that inspects one framework. It writes each fact as soon as it has it."""

import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..host.children import die_with_the_parent
from .inspectors import INSPECTORS
from .loaded import check_sub_libraries, describe_library


class Notebook:
    """A file that is whole whenever the process dies, and names the step that it died in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.facts: dict[str, Any] = {"errors": {}}

    def note(self, **facts: Any) -> None:
        self.facts |= facts
        draft = self.path.with_suffix(".part")
        draft.write_text(json.dumps(self.facts))
        draft.replace(self.path)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.note(step=name)
        try:
            yield
        except Exception as error:
            self.facts["errors"][name] = f"{type(error).__name__}: {error}"
        self.note(step=None)

    def follow(self, name: str, pieces: Iterable[dict[str, Any]]) -> None:
        with self.step(name):
            for facts in pieces:
                self.note(**facts)


def inspect(name: str, notebook: Notebook) -> None:
    step, note = notebook.step, notebook.note
    with step("import"):
        inspector = INSPECTORS[name](name)
        note(version=str(inspector.framework.__version__))
    if "import" in notebook.facts["errors"]:
        notebook.follow("library", describe_library())
        return
    with step("build"):
        note(gpu_build=inspector.is_gpu_build())
    if notebook.facts.get("gpu_build") is False:
        return
    with step("build_cuda"):
        note(built_for_cuda=inspector.built_for_cuda())
    with step("build_cudnn"):
        note(built_for_cudnn=inspector.built_for_cudnn())

    # Any step may be the one that loads cuDNN, and the next may kill the process.
    notebook.follow("library", describe_library())
    with step("gpus"):
        note(gpus=inspector.count_gpus())
    notebook.follow("library", describe_library())
    with step("start"):
        inspector.start_cudnn()
    notebook.follow("library", describe_library())
    notebook.follow("sub_libraries", check_sub_libraries())


if __name__ == "__main__":
    die_with_the_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a hang in the driver runs no Python handler
    inspect(sys.argv[1], Notebook(Path(sys.argv[2])))
    os._exit(0)  # a framework's own shutdown can take seconds, or hang
