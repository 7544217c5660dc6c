"""`python -m MODULE` in a real process that is forked with its imports done, for speed."""

import atexit
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

SERVER_VARIABLE = "STANDIN_FORK_SERVER"
PARENT = "<the pid of its parent>"  # as an argument; only the server knows it
FIRST_ENVIRONMENT = dict(os.environ)


class Forked:
    """As much of `Popen` as a worker needs. It has a session of its own, and another parent."""

    def __init__(self, command, files, cwd, env):
        """`files` maps each descriptor of the new process to one of ours."""
        self.args, self.returncode = [*map(str, command)], None
        self.server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.server.connect(env[SERVER_VARIABLE])
        request = {"command": self.args, "cwd": str(cwd), "env": env, "numbers": [*files]}
        socket.send_fds(self.server, [json.dumps(request).encode()], [*files.values()])
        self.pid = int(self.server.recv(16))

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self.server], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self.server:
                self.returncode = int(self.server.recv(16))
        return self.returncode


@cache
def server_address():
    folder = tempfile.TemporaryDirectory()
    address = f"{folder.name}/socket"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-m", "tests.fork_server", str(listener.fileno())],
            cwd=Path(__file__).parents[1],
            env=FIRST_ENVIRONMENT | {"OPENBLAS_NUM_THREADS": "1"},  # threads do not survive a fork
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    return address


def read_at_start_up(env):
    names = (name for name in env if name.startswith(("LD_", "PYTHON")) and name != "PYTHONPATH")
    return {name: env[name] for name in names}


def run(command, cwd, env=None, input=b"", stderr=subprocess.PIPE, text=True, timeout=600):
    """As `subprocess.run` with its output captured, which it is where a fork would ignore `env`."""
    env = dict(os.environ if env is None else env)
    with ExitStack() as stack:
        given = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        given.write(input)
        given.seek(0)
        if read_at_start_up(env) != read_at_start_up(FIRST_ENVIRONMENT):
            streams = {"stdin": given, "stdout": subprocess.PIPE, "stderr": stderr}
            return subprocess.run(command, cwd=cwd, env=env, text=text, timeout=timeout, **streams)
        out, err = (
            stack.enter_context(tempfile.TemporaryFile("a+" if text else "a+b")) for _ in "12"
        )
        files = [given, out, out if stderr == subprocess.STDOUT else err]
        descriptors = {number: file.fileno() for number, file in enumerate(files)}
        process = Forked(command, descriptors, cwd, env | {SERVER_VARIABLE: server_address()})
        with process.server:
            code = process.wait(timeout)
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, code, out.read(), err.read())
