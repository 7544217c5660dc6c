"""The worker's side: its process, which answers requests until the connection closes."""

import faulthandler
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ..backends.common import CpuOnlyBuild
from ..host.allocator import reuse_freed_memory
from ..host.children import die_with_the_parent
from ..libcudnn import candidate
from .faults import describe
from .line import Line
from .messages import Done, StartFailure
from .server import Server


def main(module: str, descriptor: str, parent: str, cudnn: str = "") -> None:
    die_with_the_parent()
    if os.getppid() != int(parent):
        return
    reuse_freed_memory()
    faulthandler.enable(all_threads=False)
    os.set_inheritable(int(descriptor), False)
    connection = Line(int(descriptor))
    try:
        if cudnn:
            candidate.preload(Path(cudnn))
        server = Server(import_module(module), settings := connection.recv())
        if cudnn:
            server.check_runs_on(Path(cudnn))
    except candidate.CandidateError as error:
        connection.send(StartFailure(str(error), is_the_librarys=True))
    except CpuOnlyBuild:
        connection.send(StartFailure("it was built without CUDA", cpu_only_build=True))
    except Exception as error:
        connection.send(StartFailure(describe(error)))
    else:
        connection.send(server.framework)
        with suppress(EOFError):
            while True:
                for message in server.answer(connection.recv()):
                    connection.send(message)
                connection.send(Done(server.tidy() if settings.has_neighbours else 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # a framework's own shutdown can take seconds, or hang
