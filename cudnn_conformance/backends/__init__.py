"""One backend per framework. Only workers import them.

A backend is a package with `start(settings)`, which returns the framework's version, and a file per
op, named like the op. Its `run` uploads a case's inputs and returns an iterator. Each step
launches one pass, in the order of `case.passes`, without waiting for it, and yields a function that
fetches the pass's results as NumPy arrays with channels first. A backend raises `Unsupported` for a
case that the framework cannot express. An iterator that is `Repeatable` can be timed without
another upload. An op without a file is unsupported. The package may have a `tidy()`, which gives
spare memory back to the card, and returns the bytes that it still holds.

The x and dy of a folded case come small. A backend grows them on the device, and returns a survey
in place of y and dx; `huge.Arrays` does both.

A direct backend calls cuDNN itself, and offers more. Its `run` also takes a `Memory` and an
`Engine`, and then does only that engine's passes. Fetching raises `Trespass` for memory that was
misused. `engines(case, memory, source)` lists what can run a case. An op's file may have a
`stage(case, inputs, memory)`, which uploads once and returns a function from an engine to passes.
"""

from dataclasses import dataclass
from importlib.util import find_spec

from .launching import Way


@dataclass(frozen=True)
class Backend:
    name: str  # also the framework's import name
    module: str
    runs_on_cpu: bool = True
    is_direct: bool = False
    compiles: bool = False  # its `run` does, and keeps the result; threads may call it
    shares_plans: bool = False  # between cases that differ; `plan_caches` keeps those apart
    has_views: bool = False  # its `run` heeds inputs that are `Viewed`
    ways: tuple[Way, ...] = ()  # in which it can launch a case; see `launching`
    python: str | None = None  # another interpreter than this one
    cudnn: str | None = None  # a folder of libraries, instead of those that it would load
    bytecode: str | None = None  # a folder in which its workers share what Python compiles

    @property
    def installed(self) -> bool:
        return find_spec(self.name) is not None


WITHOUT_STREAMS = (Way.GRAPH, Way.THREADS, Way.COMPILED)
NOT_COMPILED = (Way.GRAPH, Way.STREAMS, Way.THREADS)
BACKENDS = {
    backend.name: backend
    for backend in (
        Backend("torch", f"{__name__}.torch", has_views=True, ways=(*Way,)),
        Backend("tensorflow", f"{__name__}.tensorflow", shares_plans=True, ways=(Way.THREADS,)),
        Backend("jax", f"{__name__}.jax", compiles=True, has_views=True, ways=WITHOUT_STREAMS),
        Backend("cupy", f"{__name__}.cupy", runs_on_cpu=False, is_direct=True, ways=NOT_COMPILED),
    )
}
