"""Which engines did a call: it is made once more, while cuDNN's log is heard."""

import ctypes
from collections.abc import Sequence
from functools import cache

from ...cases import Case
from ...libcudnn import Call as Work
from ...libcudnn import discovery
from ...libcudnn.log import Witness
from ...numerics import Allowance, Bounds, Problem
from ...ops import OPS, calls_for
from .calls import Call


def heard(call: Call) -> list[Work]:
    """The program's own settings of the log come back afterwards."""
    if (
        call.kernel.device != "CUDA"
        or not call.may_be_repeated
        or not (cudnn := discovery.loaded())
    ):
        return []
    theirs = ctypes.c_uint(), ctypes.c_void_p(), ctypes.c_void_p()
    cudnn.library.cudnnGetCallback(*map(ctypes.byref, theirs))
    try:
        witness().listen(to_calls=True)
        call.again()
        return calls_for(call.read.case, witness().take_calls())
    finally:
        cudnn.call("cudnnSetCallback", *theirs)


@cache
def witness() -> Witness:
    """It lives on, as another thread may still be in its callback."""
    return Witness(discovery.load(), [name for op in OPS.values() for name in op.log.functions])


def pass_of(case: Case, result: str) -> str:
    passes = (name for name, own in case.gradient_passes.items() if result[1:] in own)
    return next(passes, "fwd") if result.startswith("d") else "fwd"


def work_on(case: Case, result: str, work: Sequence[Work]) -> list[Work]:
    """One kernel may do several passes."""
    return [own for own in work if pass_of(case, result) in case.passes_of(own.operation)]


def allowance_of(call: Call, work: Sequence[Work]) -> Allowance:
    """As in the suites: by the engine, and for any engine if none was heard."""
    case, is_cudnns = call.read.case, call.kernel.device == "CUDA"

    def allowed(result: str, problem: Problem) -> Bounds:
        own = work_on(case, result, work)
        is_unknown = not own and (is_cudnns or case.precision.is_half)  # a CPU sums in halves
        return OPS[case.op].allowance(case, None if is_unknown else own)(result, problem)

    return allowed
