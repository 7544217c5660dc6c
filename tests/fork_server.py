"""Imports pytest and the harness once, and forks a process for each request of `tests.forking`."""

import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module

from tests.forking import PARENT

# No framework and no stand-in: those read their variables as they are imported.
PRELOADED = """
pytest xdist.plugin xdist.looponfail pdb unittest importlib.metadata numpy.random
cudnn_conformance.cli cudnn_conformance.plugin cudnn_conformance.workers.server
"""
MOST_BYTES, MOST_FILES = 2**20, 8


def next_client(listener):
    """Returns in a child for each client. The server ends with its input, and so with the tests."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            return client
        client.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def watch(pid, client):
    """Tells the client how its process ended, and ends that if the client goes first."""
    ended = threading.Event()

    def end_with_the_client():
        with suppress(OSError):
            client.recv(1)
        if not ended.is_set():  # what it left running may be the point of a test
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)

    threading.Thread(target=end_with_the_client).start()
    _, status = os.waitpid(pid, 0)
    ended.set()
    with suppress(OSError):
        client.send(b"%d" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def renumber(files, numbers):
    out_of_the_way = [fcntl.fcntl(file, fcntl.F_DUPFD, max(numbers) + 1) for file in files]
    for file in files:
        os.close(file)
    for file, number in zip(out_of_the_way, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)


def run_as_python_does(command, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    start = command.index("-m")
    module, *sys.argv[1:] = (str(os.getppid()) if w == PARENT else w for w in command[start + 1 :])
    search_path = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:1] = [cwd] * ("-P" not in command[:start]) + [*search_path]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def main(listening):
    for module in PRELOADED.split():
        import_module(module)
    gc.freeze()  # or each child's first collection would copy every page
    client = next_client(socket.socket(fileno=int(listening)))
    message, files, _, _ = socket.recv_fds(client, MOST_BYTES, MOST_FILES)
    if pid := os.fork():
        for file in files:
            os.close(file)
        watch(pid, client)
    os.setsid()
    client.send(b"%d" % os.getpid())
    client.close()
    request = json.loads(message)
    renumber(files, request.pop("numbers"))
    run_as_python_does(**request)


if __name__ == "__main__":
    main(*sys.argv[1:])
