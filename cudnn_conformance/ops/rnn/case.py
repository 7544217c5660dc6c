"""The words of an RNN, the rules that make one valid, and random ones."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...cases.base import PER_ELEMENT, Case, CaseError, Shape, check_integers, check_size, word
from ...cases.dice import LIKELY_TYPES, Dice
from ...cases.lengths import ragged_lengths
from ...cases.precision import Float
from ...numerics.dropout import MOST_DROPOUT, OF_DROPOUT

MAX_RNN_LAYERS = 64
MAX_RNN_STEPS = 2**20
MAX_RNN_GATES = 2**30
PER_STEP = 2**19
NOISY_RUNS = 3  # its bound takes two more runs


@dataclass(frozen=True, kw_only=True)
class Rnn(Case):
    """A sweep is one direction of one layer, numbered `layer * directions + direction`."""

    op = "rnn"
    modes = ("lstm", "gru", "tanh", "relu")
    words: ClassVar[tuple[str, ...]] = (
        *("mode", "n", "t", "c", "h", "layers", "bidir", "proj", "nobias", "ragged"),
        *("dropout", "dtype"),
    )
    examples: ClassVar[dict[str, str]] = {"dropout": "0.25"}
    has_cudnns_weights: ClassVar[bool] = True  # by their names and their axes

    mode: str
    n: int
    t: int
    c: int
    h: int
    layers: int = 1
    bidir: bool = False
    proj: int = 0
    nobias: bool = False
    ragged: bool = False
    dropout: float = 0.0

    @property
    def directions(self) -> int:
        return 2 if self.bidir else 1

    @property
    def sweeps(self) -> int:
        return self.layers * self.directions

    @property
    def gates(self) -> int:
        return {"lstm": 4, "gru": 3}.get(self.mode, 1)

    @property
    def state_size(self) -> int:
        return self.proj or self.h

    @property
    def gate_values(self) -> int:
        """Over all steps."""
        return self.t * self.sweeps * self.n * self.gates * self.h

    @property
    def lengths(self) -> tuple[int, ...]:
        if self.own:
            return tuple(self.own["lengths"].tolist())
        return ragged_lengths(self.n, self.t) if self.ragged else (self.t,) * self.n

    def check_own(self) -> None:
        if self.dropout:
            raise CaseError("an RNN with dropout cannot be judged on given values")
        if self.own:
            check_integers(self.own, "lengths", self.n, 1 if self.ragged else self.t, self.t)

    @property
    def live(self) -> np.ndarray:
        """Where a sequence has not yet ended, as (step, batch)."""
        return np.arange(self.t)[:, None] < np.array(self.lengths)

    @property
    def weight_shapes(self) -> dict[str, Shape]:
        """Sweep by sweep, in the order that PyTorch keeps them too."""
        rows = self.gates * self.h
        shapes: dict[str, Shape] = {}
        for sweep in range(self.sweeps):
            inputs = self.c if sweep < self.directions else self.directions * self.state_size
            shapes |= {f"w_ih_{sweep}": (rows, inputs), f"w_hh_{sweep}": (rows, self.state_size)}
            if not self.nobias:
                shapes |= {f"b_ih_{sweep}": (rows,), f"b_hh_{sweep}": (rows,)}
            if self.proj:
                shapes[f"w_hr_{sweep}"] = (self.proj, self.h)
        return shapes

    def state_shapes(self, hidden: str, cell: str) -> dict[str, Shape]:
        cell_state = {cell: (self.sweeps, self.n, self.h)} if self.mode == "lstm" else {}
        return {hidden: (self.sweeps, self.n, self.state_size), **cell_state}

    @property
    def input_shapes(self) -> dict[str, Shape]:
        x = (self.t, self.n, self.c)
        return {"x": x, **self.state_shapes("h0", "c0"), **self.weight_shapes}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        y = (self.t, self.n, self.directions * self.state_size)
        return {"dy": y, **self.state_shapes("dhn", "dcn")}

    @property
    def parameters(self) -> dict[str, Any]:
        names = ("mode", "directions", "lengths", *["dropout"] * bool(self.dropout))
        return {name: getattr(self, name) for name in names}

    def storage(self, tensor: str) -> Float:
        return OF_DROPOUT.get(tensor) or super().storage(tensor)

    @property
    def weight_count(self) -> int:
        return sum(map(math.prod, self.weight_shapes.values()))

    @property
    def products(self) -> int:
        multiplied = NOISY_RUNS * self.weight_count * self.t * self.n
        stepped = max(PER_STEP * self.t * self.sweeps, PER_ELEMENT * self.gate_values)
        return max(super().products, multiplied, stepped)

    def validate(self) -> None:
        if self.proj and self.mode != "lstm":
            raise CaseError(f"'proj{self.proj}' needs 'lstm'; '{self.mode}' has no projection")
        if self.proj >= self.h:
            raise CaseError(f"'proj{self.proj}' must be below 'h{self.h}'")
        if self.dropout:
            self.validate_dropout(word("dropout", self.dropout))
        if self.layers > MAX_RNN_LAYERS:
            raise CaseError(f"'layers{self.layers}' is past the limit of {MAX_RNN_LAYERS}")
        if (steps := self.t * self.sweeps) > MAX_RNN_STEPS:
            raise CaseError(
                f"'t{self.t}' makes {steps:,} steps in all; the limit is {MAX_RNN_STEPS:,}"
            )
        check_size("the set of all steps' gates", self.gate_values, MAX_RNN_GATES)
        check_size("the set of weights", self.weight_count)

    def validate_dropout(self, spelled: str) -> None:
        if self.dropout > MOST_DROPOUT:
            raise CaseError(f"'{spelled}' is past the limit of {MOST_DROPOUT}")
        if self.layers == 1:
            raise CaseError(f"'{spelled}' acts between layers; give at least 'layers2'")
        if self.nobias and self.gates > 1:
            raise CaseError(f"'{spelled}' is judged with biases on the gates; leave out 'nobias'")


def random_rnn(dice: Dice) -> Rnn:
    mode, h = dice.pick(("lstm", *Rnn.modes)), dice.size(129)
    layers = dice.pick((1, 1, 2, 3))
    return Rnn(
        mode=mode,
        n=dice.size(33),
        t=dice.size(17),
        c=dice.size(65),
        h=h,
        layers=layers,
        bidir=dice.chance(0.3),
        proj=dice.size(h) if mode == "lstm" and dice.chance(0.25) else 0,
        nobias=dice.chance(0.15),
        ragged=dice.chance(0.3),
        dropout=dice.pick((0.1, 0.25, 0.5)) if layers > 1 and dice.chance(0.3) else 0.0,
        dtype=dice.pick(LIKELY_TYPES),
    )
