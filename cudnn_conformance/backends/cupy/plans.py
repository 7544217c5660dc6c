"""What cuDNN offers for one pass of a convolution, and a plan for each offer."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache

import cupy

from ...cases.base import Padding
from ...cases.ops import Conv, ConvTranspose
from ...libcudnn import graph, heuristics
from ...libcudnn.engine import Engine
from ...libcudnn.legacy import LegacyPass, LegacyPlan
from ...libcudnn.status import CudnnError, Status, unless_not_supported
from ..common import CACHED_CASES, Unsupported
from ..direct import Memory
from .library import cudnn, math_type, settings, two_or_more
from .memory import Arena, form_of

Plan = graph.Plan | LegacyPlan
TIMINGS, LAUNCHES_PER_TIMING = 3, 4


def roles(case: Conv) -> dict[str, str]:
    """cuDNN's names for the inputs. It sees a transposed convolution from output to input."""
    if isinstance(case, ConvTranspose):
        return {"x": "dy", "w": "w", "y": "x"}
    return {"x": "x", "w": "w", "y": "dy"}


def padding(case: Conv) -> Padding:
    if not isinstance(case, ConvTranspose):
        return case.pad
    # Output padding below the stride is a remainder that cuDNN allows; more must come off the pad.
    axes = zip(case.pad, case.outpad, case.stride, strict=True)
    pad = tuple((b, a - max(extra - stride + 1, 0)) for (b, a), extra, stride in axes)
    if min(after for _, after in pad) < 0:
        raise Unsupported("cuDNN cannot pad an output by a whole stride")
    return pad


class Offer:
    def __init__(self, case: Conv, operation: str, memory: Memory) -> None:
        self.case, self.operation, self.limit = case, operation, memory.workspace_limit
        shapes = case.input_shapes | case.upstream_shapes
        self.convolution = graph.Convolution(
            stride=two_or_more(case.stride, 1),
            pad=two_or_more(padding(case), (0, 0)),
            dilation=two_or_more(case.dilation, 1),
            **{r: form_of(case, n, shapes[n], memory).layout for r, n in roles(case).items()},
        )
        self.graph = graph.operation_graph(cudnn(), self.convolution, operation)
        self.plans: dict[Engine, Plan] = {}
        self.chosen: Engine | None = None
        self.forbidden = {"TENSOR_CORE", "DOWN_CONVERT_INPUTS"} if case.dtype == "fp32" else set()
        if settings().deterministic:
            self.forbidden.add("NONDETERMINISTIC")
        # No framework chooses an engine that rounds its inputs to a smaller type.
        self.never_chosen = self.forbidden | {"DOWN_CONVERT_INPUTS"}

    @cached_property
    def configurations(self) -> dict[Engine, graph.Node]:
        return heuristics.every_configuration(self.graph, self.operation)

    @cached_property
    def legacy(self) -> LegacyPass:
        return LegacyPass(cudnn(), self.convolution, self.operation, self.case.channels_last)

    def engines(self) -> list[Engine]:
        algorithms = [] if self.case.uneven_padding else list(self.legacy.algorithms)
        legacy = [self.legacy.engine(algorithm, math_type(self.case)) for algorithm in algorithms]
        return [e for e in (*self.configurations, *legacy) if self.forbidden.isdisjoint(e.notes)]

    def plan(self, engine: Engine) -> Plan:
        if engine in self.plans:
            return self.plans[engine]
        if isinstance(engine.name, str):
            self.plans[engine] = LegacyPlan(self.legacy, engine)
        elif engine in self.configurations:
            self.plans[engine] = graph.Plan(self.graph, self.configurations[engine])
        else:
            raise Unsupported(f"cuDNN does not offer {self.operation} engine {engine.name} here")
        return self.plans[engine]

    def first(self) -> Engine:
        engine, plan = heuristics.first_plan(
            self.graph, self.operation, self.never_chosen, self.limit
        )
        self.plans[engine] = plan
        return engine

    def fastest(self, addresses: Mapping[str, int]) -> tuple[Engine, dict[Engine, float]]:
        times = dict(self.timings(addresses))
        if not times:
            raise CudnnError("cudnnBackendFinalize", Status.NOT_SUPPORTED, "no engine takes this")
        return min(times, key=times.__getitem__), times

    def timings(self, addresses: Mapping[str, int]) -> Iterator[tuple[Engine, float]]:
        for engine in self.configurations:
            with unless_not_supported(), suppress(cupy.cuda.memory.OutOfMemoryError):
                if (
                    self.never_chosen.isdisjoint(engine.notes)
                    and self.plan(engine).workspace_bytes <= self.limit
                ):
                    yield engine, self.seconds(engine, addresses)

    def seconds(self, engine: Engine, addresses: Mapping[str, int]) -> float:
        """The least of a few timings on the device, after a launch that loads the kernel."""
        plan, least = self.plan(engine), math.inf
        workspace = Arena().workspace(plan.workspace_bytes)
        launch = plan.launcher(addresses, workspace.address)
        launch()
        for _ in range(TIMINGS):
            began, ended = cupy.cuda.Event(), cupy.cuda.Event()
            began.record()
            for _ in range(LAUNCHES_PER_TIMING):
                launch()
            ended.record()
            ended.synchronize()
            least = min(least, cupy.cuda.get_elapsed_time(began, ended))
        return least / LAUNCHES_PER_TIMING / 1000


offer_for = lru_cache(maxsize=3 * CACHED_CASES)(Offer)
