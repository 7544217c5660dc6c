"""Running a program that may abort or hang."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..host.children import EXIT_SECONDS, how_it_ended, with_this_package

OUTPUT_TAIL_BYTES = 20_000


class Ending(NamedTuple):
    how: str
    output: str


def run_for(seconds: float, command: Sequence[str], variables: Mapping[str, str]) -> Ending:
    with tempfile.TemporaryFile() as output:  # a pipe would stay open in a stuck grandchild
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=with_this_package(variables),
        )
        how = wait_for(process, seconds)
        output.seek(max(output.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES, 0))
        return Ending(how, output.read().decode(errors="replace").strip())


def wait_for(process: subprocess.Popen[bytes], seconds: float) -> str:
    try:
        code = process.wait(seconds)
    except subprocess.TimeoutExpired:
        return f"did not answer within {seconds:g} s"
    finally:
        process.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS)
    return how_it_ended(code)
