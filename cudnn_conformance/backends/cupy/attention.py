"""Attention through NVIDIA's frontend, on our guarded buffers."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ...cases import Tensors
from ...libcudnn import Engine
from ...ops.attention.case import Attention
from ...ops.attention.dropout import recovered
from ..common import Fetch, NoBackwardPass, Passes, Repeatable, Unsupported
from ..direct import USUAL_MEMORY, Memory
from .attention_graphs import first_that_builds, offer_for
from .buffers import Buffer
from .frontend import Plan
from .memory import Arena
from .tensors import Tensor

GRADIENTS = ("dq", "dk", "dv", "dbias")
SAVED = ("y", "stats")  # by the forward pass, for the backward one


def run(case: Attention, inputs: Tensors, memory: Memory = USUAL_MEMORY) -> Passes:
    return Operands(case, inputs, memory).passes()


def engines(case: Attention, memory: Memory, source: Engine) -> list[Engine]:
    return offer_for(case, memory).engines(source.operation)


def stage(case: Attention, inputs: Tensors, memory: Memory) -> Callable[[Engine], Passes]:
    """Every backward engine starts from what the usual forward one left."""
    operands = Operands(case, inputs, memory)
    operands.forward(first_that_builds(operands.offer.training))
    return operands.passes


class Operands:
    def __init__(self, case: Attention, inputs: Tensors, memory: Memory) -> None:
        self.case, self.inputs, self.memory, self.most_workspace = case, inputs, memory, 0
        self.offer, arena = offer_for(case, memory), Arena(memory)
        self.given: dict[str, Buffer] = {}
        for name, array in inputs.items():
            if name == "mask":
                array = np.where(array, 0, -np.inf).astype(case.precision.storage.carrier)
            self.given[name] = arena.tensor(name, array, self.offer.forms[name])
        if case.ragged:
            for name, own in zip(
                ("q_lengths", "kv_lengths"), np.array(case.lengths).T, strict=True
            ):
                self.given[name] = arena.integers(name, own)
        if case.dropout:
            self.given |= {name: arena.integers(name, (8, 0)) for name in ("seed", "offset")}

    def passes(self, engine: Engine | None = None) -> Repeatable:
        launch = partial(self.on, engine) if engine else self.as_a_framework_would
        return Repeatable(launch, lambda: self.most_workspace)

    def on(self, engine: Engine) -> Passes:
        yield self.fetch(*self.launch(self.offer.plan(engine), Arena(self.memory)))

    def as_a_framework_would(self) -> Passes:
        arena, results = self.forward(first_that_builds(self.offer.training))
        if self.offer.inference:
            results += self.launch(first_that_builds(self.offer.inference), arena)[1]
        yield self.fetch(arena, results)
        try:
            backward = first_that_builds(self.offer.backward)
        except Unsupported as why:
            raise NoBackwardPass(why) from None
        yield self.fetch(*self.launch(backward, Arena(self.memory)))

    def forward(self, plan: Plan) -> tuple[Arena, list[Tensor]]:
        arena, results = self.launch(plan, Arena(self.memory))
        self.given |= {buffer.name: buffer for buffer in arena.buffers if buffer.name in SAVED}
        return arena, results

    def launch(self, plan: Plan, arena: Arena) -> tuple[Arena, list[Tensor]]:
        """Into blank results, with all that it is given in the arena."""
        written = GRADIENTS if "dq" in plan.tensors else (*SAVED, "y_infer")
        blank = {name: self.blank(name) for name in written if name in plan.tensors}
        buffers = {name: blank.get(name) or self.given[name] for name in plan.tensors}
        arena.buffers += [buffer for buffer in buffers.values() if buffer not in arena.buffers]
        workspace = arena.workspace(plan.workspace_bytes())
        self.most_workspace = max(self.most_workspace, workspace.size)
        plan.launch({name: buffer.address for name, buffer in buffers.items()}, workspace.address)
        return arena, [tensor for name, tensor in blank.items() if name != "stats"]

    def blank(self, name: str) -> Tensor:
        form = self.offer.forms[name]
        return Tensor(name, form.shape, form, self.memory, self.memory.poison.outputs)

    def fetch(self, arena: Arena, results: list[Tensor]) -> Fetch:
        if not self.case.dropout:
            return arena.fetch(*results)
        return arena.fetch(*results, then=lambda tensors: tensors | self.keep)

    @cached_property
    def keep(self) -> Tensors:
        """Every engine must draw the mask of the usual forward one, or no backward pass could."""

        def probed(probe: Tensors) -> np.ndarray:
            operands = Operands(self.case, probe, self.memory)
            _, (y,) = operands.forward(first_that_builds(self.offer.training))
            return y.download()

        return recovered(self.case, self.inputs, probed)
