"""`python -m MODULE` in a real process that is forked with its imports done, for speed."""

import atexit
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from io import FileIO
from pathlib import Path
from threading import Thread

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


def read_to_their_ends(pipes, timeout):
    read, open_ones = dict.fromkeys(pipes, b""), [*pipes]
    while open_ones:
        ready, _, _ = select.select(open_ones, [], [], timeout)
        if not ready:
            raise TimeoutError(f"silent for {timeout} s after {[*read.values()]}")
        for pipe in ready:
            read[pipe] += (chunk := pipe.read(2**16))
            if not chunk:
                open_ones.remove(pipe)
    return read.values()


def pipe_on(stack):
    return [
        stack.enter_context(FileIO(end, mode)) for end, mode in zip(os.pipe(), "rw", strict=True)
    ]


def write_and_close(pipe, data):
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)


def run(command, cwd, env=None, input=b"", stderr=subprocess.PIPE, text=True, timeout=600):
    """As `subprocess.run` with its output captured, which it is where a fork would ignore `env`."""
    env = dict(os.environ if env is None else env)
    with ExitStack() as stack:
        (stdin, feed), (out, its_out), (err, its_err) = (pipe_on(stack) for _ in range(3))
        Thread(target=write_and_close, args=(feed, input), daemon=True).start()
        if read_at_start_up(env) != read_at_start_up(FIRST_ENVIRONMENT):
            streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
            return subprocess.run(command, cwd=cwd, env=env, text=text, timeout=timeout, **streams)
        files = [stdin, its_out, its_out if stderr == subprocess.STDOUT else its_err]
        descriptors = {number: file.fileno() for number, file in enumerate(files)}
        process = Forked(command, descriptors, cwd, env | {SERVER_VARIABLE: server_address()})
        stack.enter_context(process.server)
        for file in (stdin, its_out, its_err):
            file.close()
        outputs = [own.decode() if text else own for own in read_to_their_ends([out, err], timeout)]
        return subprocess.CompletedProcess(command, process.wait(timeout), *outputs)
