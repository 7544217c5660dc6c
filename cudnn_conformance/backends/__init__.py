"""One backend per framework. Only workers import them.

A backend is a module with `start(settings)`, which returns the framework's version, and a function
per op, named like the op. That function uploads a case's inputs and returns an iterator. Each step
launches one pass, in the order of `case.passes`, without waiting for it, and yields a function that
fetches the pass's results as NumPy arrays with channels first. A backend raises `Unsupported` for a
case that the framework cannot express. An iterator that is `Repeatable` can be timed without
another upload. `network` runs a whole network; `layers` builds one from the ops.

The x and dy of a folded case come small. A backend grows them on the device, and returns a survey
in place of y and dx; `huge.Arrays` does both.

A direct backend calls cuDNN itself, and offers more. Its op functions also take a `Memory` and an
`Engine`, and then do only that engine's passes. Fetching raises `Trespass` for memory that was
misused. `engines(case, memory, source)` lists what can run a case. `stage(case, inputs, memory)`
returns a function from an engine to its passes. `choices(case)` says what Get and Find choose.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from ..cases import BNorm, Case, Pool


@dataclass(frozen=True)
class Backend:
    name: str  # also the framework's import name
    module: str
    runs_on_cpu: bool = True
    is_direct: bool = False
    compiles: bool = False  # its op functions do, and keep the result; threads may call them
    # TensorFlow finds a plan again by shape and type alone, so fp32 would inherit a TF32 plan.
    plans_ignore_tf32: bool = False
    # It also leaves the groups out for a 3-D forward convolution, and would run another's plan.
    plans_ignore_3d_groups: bool = False
    # Whether the framework, asked for determinism, promises it for a case.
    promises_determinism: Callable[[Case], bool] = lambda case: True
    python: str | None = None  # another interpreter than this one
    cudnn: str | None = None  # a folder of libraries, instead of those that it would load

    @property
    def installed(self) -> bool:
        return find_spec(self.name) is not None


def is_not_3d_pooling(case: Case) -> bool:
    return not (isinstance(case, Pool) and case.rank == 3)


def is_not_inference_bnorm(case: Case) -> bool:
    return not (isinstance(case, BNorm) and not case.training)


BACKENDS = {
    backend.name: backend
    for backend in (
        Backend("torch", f"{__name__}.torch", promises_determinism=is_not_3d_pooling),
        Backend(
            "tensorflow",
            f"{__name__}.tensorflow",
            plans_ignore_tf32=True,
            plans_ignore_3d_groups=True,
            promises_determinism=is_not_inference_bnorm,
        ),
        Backend("jax", f"{__name__}.jax", compiles=True),
        Backend("cupy", f"{__name__}.cupy", runs_on_cpu=False, is_direct=True),
    )
}
