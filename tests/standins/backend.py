"""A backend that computes with the references, starts at once, and fails as a test tells it to.

STANDIN_FAULTS maps `start`, or a pattern of case ids, to a fault, and `compiles` to the faults
of compiling. On a pretended GPU it also plays the library, and logs each pass as cuDNN would.
"""

import ctypes
import json
import os
import signal
import sys
import time
import weakref
from collections import Counter
from contextlib import nullcontext
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from cudnn_conformance.backends.common import CpuOnlyBuild, Unsupported
from cudnn_conformance.cases import folding
from cudnn_conformance.cases.views import Viewed
from cudnn_conformance.libcudnn import discovery
from cudnn_conformance.ops import OPS
from cudnn_conformance.ops.rnn.dropout import kept_in
from cudnn_conformance.workers import allocation, stopwatch
from cudnn_conformance.workers.server import WARM_UP
from tests.standins.files import serve_as

FAULTS = json.loads(os.environ.get("STANDIN_FAULTS", "{}"))
PATH = FAULTS.get("path", "/pretend/libcudnn.so.9")
STATE = Path(os.environ.get("STANDIN_STATE", "."))
LOG = (Path(__file__).parents[1] / "logs/dgrad_bf16.log").read_text()
LOGGED_CALL = LOG[LOG.rindex("CuDNN (") :]
if FAULTS.get("all is huge"):
    folding.MOST_EFFORT = folding.FOLDED_EFFORT = 0


class Library:
    version, cuda_major = "9.19.0", 13
    mask, callback = 0, None

    def call(self, function, mask, user_data, callback):
        self.mask, self.callback = mask, callback

    def log(self, severity, text):
        if self.mask & 1 << severity:
            message = ctypes.create_string_buffer(text.strip().replace("\n", "\0").encode() + b"\0")
            self.callback(severity, None, None, ctypes.addressof(message))


library = Library()
allocation.free_on_the_gpu = lambda: FAULTS.get("free bytes", 2**30)
calls, hoard = Counter(), []
compiled, packed, names = set(), set(), set()
scars = set()  # what earlier cases have done to this process


def start(settings):
    (STATE / f"{os.getpid()}.pid").touch()
    names.add(settings.backend)
    match FAULTS.get("start"):
        case "cpu build" if settings.device == "gpu":
            raise CpuOnlyBuild
        case "raise":
            raise RuntimeError("cuDNN version incompatibility:\nbuilt for 9.19, found 9.14")
        case "abort":
            print("Unable to load any of {libcudnn_ops.so.9}", file=sys.stderr, flush=True)
            os.abort()
        case "once" if len(list(STATE.glob("*.pid"))) > 1:
            raise RuntimeError("the GPU has fallen off the bus")
        case "crowded out" if len(list(STATE.glob("*.pid"))) > 1 and first_time("crowded out"):
            raise RuntimeError("no supported devices found for platform CUDA")
        case "aborts later" if len(list(STATE.glob("*.pid"))) > 1 and first_time("aborts later"):
            os.abort()
        case "slow":
            time.sleep(2)
    allocation.free_on_the_host = lambda: FAULTS.get("free bytes", 2**30)
    discovery.loaded = lambda: library
    discovery.path_of = lambda cudnn: PATH
    stopwatch.on_the_device = lambda cuda_major: nullcontext(stopwatch.on_the_host)
    return "1.0"


def tidy():
    return 2**32 * ("hoards" in scars)


def solve(case, inputs):
    if isinstance(inputs, Viewed) and inputs.view.kind == "empty-rows":
        is_unmasked = FAULTS.get("views") == "attends anyway" and not inputs.without_cudnn
        inputs = inputs if is_unmasked else inputs.view.stored(case, inputs)
    if case.op == "attention" and case.dropout:
        keep = np.random.default_rng(0).random((case.n, case.heads, case.q, case.kv)) > case.dropout
        inputs = inputs | {"keep": keep}
    reference = getattr(import_module(f"reference.{case.op}"), case.op)
    if is_dropping := case.op == "rnn" and case.dropout:
        draws = np.random.default_rng(0).random((case.layers - 1, *case.shapes["dy"]))
        reference = partial(reference, masks=list(draws > case.dropout))
    exact = reference(**{n: t.astype(np.float64) for n, t in inputs.items()}, **case.parameters)
    exact |= {"keep": inputs["keep"]} if "keep" in inputs else {}
    exact |= kept_in(exact["y"]) if is_dropping else {}
    return {name: case.storage(name).rounded(tensor) for name, tensor in exact.items()}


def by_pass(case, results):
    backward = {
        name: {f"d{source}": results[f"d{source}"] for source in sources}
        for name, sources in case.gradient_passes.items()
    }
    forward = {name: tensor for name, tensor in results.items() if not name.startswith("d")}
    return {"fwd": forward, **backward}


def run(case, inputs):
    fault = next((f for pattern, f in FAULTS.items() if fnmatch(case.id, pattern)), None)
    if "sticky" in scars:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    if "compiles" in FAULTS and case not in compiled:
        commit(fault_this_time(case, FAULTS["compiles"].get(case.id), 1), {})
        compiled.add(case)
        note("compiled", case)
    if isinstance(inputs, Viewed):
        is_stale = FAULTS.get("views") == "keeps the first plan" and case in packed
        fault = "wrong" if is_stale else FAULTS.get("views")
    else:
        packed.add(case)
    calls[case.id] += 1
    running = passes(case, inputs, fault, calls[case.id])
    if fault == "hang when freed" and calls[case.id] % 2 == 0:
        weakref.finalize(running, time.sleep, 600)
    return running


def note(event, case):
    if "compiles" in FAULTS and case != WARM_UP:
        with (STATE / "events").open("a") as events:
            print(event, case, file=events)


def passes(case, inputs, fault, call):
    note("ran", case)
    solved = solve(case, inputs)
    for name, results in by_pass(case, solved).items():
        results |= {"keep": solved["keep"]} if "keep" in solved else {}
        if not (fault == "silent" and name == "dgrad"):
            library.log(3, LOGGED_CALL)
        if "dx" in results:
            commit(fault_this_time(case, fault, call), results)
        elif fault == "wrong, then no memory" and "y" in results:
            results["y"] += 1
        yield results.copy


def fault_this_time(case, fault, call):
    match fault:
        case ["every", period, actual]:
            return actual if call % period == 0 else None
        case ["from", start, early, late]:
            return late if call >= start else early
        case ["first time", actual]:
            return actual if first_time(case.id) else None
        case ["after poison", actual]:
            return actual if "poison" in scars else None
        case ["on card", card, actual]:
            return actual if os.environ["CUDA_VISIBLE_DEVICES"] == card else None
        case ["in", backend, actual]:
            return actual if backend in names else None
        case ["when", condition, actual]:
            return actual if eval(condition, {"case": case}) else None
    return fault


def first_time(name):
    """In any worker of the run."""
    marker = STATE / f"{name}.seen"
    is_first = not marker.exists()
    marker.touch()
    return is_first


def other_workers():
    pids = {int(path.stem) for path in STATE.glob("*.pid")} - {os.getpid()}
    return [pid for pid in pids if Path(f"/proc/{pid}").exists()]


def wait_for(marker):
    while not (STATE / marker).exists():
        time.sleep(0.02)


def commit(fault, results):
    match fault:
        case "wrong":
            results["dx"].flat[-1] += 1
        case "nan":
            results["dx"].flat[0] = np.nan
        case "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "raise":
            library.log(
                1,
                "CuDNN (v91900 56) function cudnnBackendExecute() called:\n"
                "    Error: CUDNN_STATUS_EXECUTION_FAILED_CUDART; Reason: launch failed",
            )
            raise RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")
        case ["says", message]:
            raise RuntimeError(message)
        case ["prints and says", message]:
            print(f"stderr has {message}", file=sys.stderr, flush=True)
            raise RuntimeError(message)
        case "not utf-8":
            raise RuntimeError(os.fsdecode(b"cannot open caf\xe9.so"))
        case "not supported":
            raise RuntimeError("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED. This error may appear")
        case "abort":
            print("Check failed: CUDNN_STATUS_BAD_PARAM", file=sys.stderr, flush=True)
            os.abort()
        case "abort with a backtrace":
            frames = "    @     0x7f43e2497595  xla::HloPassInterface::Run()\n" * 200
            print(f"F1226 simplifier.cc:617] Check failed: it is OK\n{frames}", file=sys.stderr)
            os.abort()
        case "hang":
            (STATE / "hanging").touch()
            time.sleep(600)
        case "decline":
            raise Unsupported("not in this framework")
        case "typo":
            results["xd"]
        case "poison" | "hoards":
            scars.add(fault)
        case "grows":
            hoard.append(np.ones(2**28, np.uint8))
        case "sticky":
            scars.add("sticky")
            raise RuntimeError("UNKNOWN: <unknown cudnn status: 5003>")
        case "jitter" if (results["dx"] % 1).any():
            results["dx"] *= 1 + np.float32(2**-23) * (calls.total() // 2 % 2)
        case "slightly wrong" if (results["dx"] % 1).any():
            results["dx"] *= np.float32(1.00003)
        case "no memory" | "wrong, then no memory":
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        case "crowded" if first_time("crowded") or other_workers():
            commit("no memory", results)
        case "occupies":
            (STATE / "occupied").touch()
            wait_for("tried beside")
        case "cramped" | "too cramped":
            wait_for("occupied")
            if first_time("cramped"):
                commit("no memory", results)
            is_beside = other_workers()
            (STATE / "tried beside").touch()
            if is_beside and fault == "too cramped":
                commit("no memory", results)
        case "meets the other":
            (STATE / f"{os.getpid()}.here").touch()
            while len([*STATE.glob("*.here")]) < 2:
                time.sleep(0.02)
        case "slow":
            time.sleep(0.1)
        case "wrong first layer":
            results["dw.1"] = results["dw.1"] * np.float32(1.01)
        case "forget":
            del results["dx"]


serve_as(__name__, [*OPS, "network"])
