"""The engine configurations that the graph API's heuristics offer."""

from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cache
from typing import Any

from .binding import Cudnn
from .constants import (
    Attribute,
    AttributeType,
    BehaviorNote,
    DescriptorType,
    HeuristicMode,
    KnobType,
    NumericalNote,
    logged_name,
)
from .engine import Engine
from .graph import Node, Plan, encoded
from .status import CudnnError, Status, unless_not_supported

MAX_NOTES = 32
MAX_KNOBS = 16  # cuDNN does not say how many a configuration has; the most seen is half of this
USUAL_MODES = (HeuristicMode.A, HeuristicMode.FALLBACK)  # those that frameworks ask
MODES = {logged_name(mode): mode for mode in HeuristicMode}


def offered(graph: Node, mode: HeuristicMode) -> Iterator[Node]:
    """The configurations of one heuristic mode, best first."""
    with unless_not_supported():
        heuristic = Node.build(graph.cudnn, "ENGINEHEUR", OPERATION_GRAPH=graph, MODE=mode)
        results = Attribute.ENGINEHEUR_RESULTS
        count = heuristic.read(results, AttributeType.BACKEND_DESCRIPTOR)
        yield from heuristic.nodes(results, DescriptorType.ENGINECFG_DESCRIPTOR, count)


def engine_of(configuration: Node, operation: str) -> Engine:
    (engine,) = configuration.nodes(Attribute.ENGINECFG_ENGINE, DescriptorType.ENGINE_DESCRIPTOR, 1)
    notes = engine.enums(Attribute.ENGINE_NUMERICAL_NOTE, AttributeType.NUMERICAL_NOTE, MAX_NOTES)
    behavior = engine.enums(Attribute.ENGINE_BEHAVIOR_NOTE, AttributeType.BEHAVIOR_NOTE, MAX_NOTES)
    return Engine(
        engine.integer(Attribute.ENGINE_GLOBAL_INDEX),
        operation,
        knobs=tuple(sorted(knobs_of(configuration))),
        notes=tuple(name_in(NumericalNote, note) for note in notes),
        is_precompiled=BehaviorNote.RUNTIME_COMPILATION not in behavior,
    )


def knobs_of(configuration: Node) -> Iterator[tuple[str, int]]:
    choices, slots = knob_slots(configuration.cudnn)
    count = configuration.read(Attribute.ENGINECFG_KNOB_CHOICES, *slots)
    for choice in choices[:count]:
        (kind,) = choice.enums(Attribute.KNOB_CHOICE_KNOB_TYPE, AttributeType.KNOB_TYPE, 1)
        yield name_in(KnobType, kind), choice.integer(Attribute.KNOB_CHOICE_KNOB_VALUE)


@cache
def knob_slots(cudnn: Cudnn) -> tuple[list[Node], tuple[AttributeType, Any]]:
    """Made once: making them takes longer than running a small case does."""
    choices = [Node(cudnn, DescriptorType.KNOB_CHOICE_DESCRIPTOR) for _ in range(MAX_KNOBS)]
    return choices, encoded("KNOB_CHOICES", choices)


def name_in(kind: type[IntEnum], value: int) -> str:
    """A value that is newer than this binding goes by its number."""
    try:
        return kind(value).name
    except ValueError:
        return str(value)


def ranked(graph: Node, operation: str, mode: HeuristicMode) -> dict[Engine, Node]:
    found: dict[Engine, Node] = {}
    for rank, configuration in enumerate(offered(graph, mode), 1):
        engine = engine_of(configuration, operation)
        engine.ranks[mode.name] = rank
        found.setdefault(engine, configuration)
    return found


def first_plan(
    graph: Node,
    operation: str,
    forbidden: Collection[str] = (),
    limit: float = float("inf"),
    modes: Collection[HeuristicMode] = USUAL_MODES,
) -> tuple[Engine, Plan]:
    """The best that builds, has no forbidden note, and needs at most `limit` of workspace."""
    for mode in modes:
        for configuration in offered(graph, mode):
            with unless_not_supported():
                engine = engine_of(configuration, operation)
                if set(engine.notes).isdisjoint(forbidden):
                    plan = Plan(graph, configuration)
                    if plan.workspace_bytes <= limit:
                        return engine, plan
    raise CudnnError("cudnnBackendFinalize", Status.NOT_SUPPORTED, "no engine takes this pass")
