"""Which cuDNN a folder holds, or this environment loads. A child process asks it, without a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from ..host.children import with_this_package
from . import discovery
from .candidate import CandidateError, preload

ANSWER_SECONDS = 120


class Identity(NamedTuple):
    version: str
    cuda: int  # the major version that it was built for

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")))


def identity_of(folder: Path | None) -> Identity:
    command = [sys.executable, "-P", "-m", __name__, *[str(folder)] * bool(folder)]
    variables = with_this_package(os.environ)
    try:
        done = subprocess.run(command, capture_output=True, env=variables, timeout=ANSWER_SECONDS)
    except subprocess.TimeoutExpired:
        raise CandidateError(f"cuDNN did not load within {ANSWER_SECONDS} s") from None
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CandidateError(f"{folder or 'the installed cuDNN'} cannot be loaded: {why}")
    return Identity(*json.loads(done.stdout.splitlines()[-1]))


if __name__ == "__main__":
    try:
        for given in sys.argv[1:]:
            preload(Path(given))
        cudnn = discovery.load()
    except (CandidateError, OSError, AttributeError) as error:
        sys.exit(str(error))
    print(json.dumps([cudnn.version, cudnn.cuda_major]))
