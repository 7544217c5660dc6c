"""The words of an attention, and the rules that make one valid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...cases import BOOLEAN, Case, CaseError, Float, Shape
from ...cases.base import MAX_STEP, word
from ...cases.effort import PER_TURN
from ...cases.simpler import smaller
from ...numerics import Fill
from ...numerics.dropout import MOST_DROPOUT, OF_DROPOUT

USUAL = -1  # for a word that is left out, and so follows from others
FOLLOWS = {"kvheads": "heads", "kv": "q", "dv": "d"}
SCALES = (0.0001, 100)  # past these, fp16 overflows
MOST_CHANNELS = 2**16
MOST_LOGITS = 2**23  # that the reference solves per fill, unless that leaves a tile without a query
TILE = 64
PER_HEAD = 128 * PER_TURN


@dataclass(frozen=True, kw_only=True)
class Attention(Case):
    """Its tensors are (sample, head, position, channel), whatever their layout in memory."""

    op = "attention"
    words = (
        *("n", "heads", "kvheads", "q", "kv", "d", "dv", "causal", "causalend", "window"),
        *("bias", "mask", "ragged", "scale", "dropout", "dtype", "layout"),
    )
    examples: ClassVar[dict[str, str]] = {
        "kvheads": "1",
        "bias": "1x1",
        "mask": "1x1",
        "dropout": "0.1",
    }
    layouts = ("bhsd", "bshd")
    derived = ("group", "only_causal")
    # Not every framework has a forward kernel for inference alone, or the gradient of a bias.
    optional_results: ClassVar[tuple[str, ...]] = ("y_infer", "dbias")
    fills: ClassVar[tuple[Fill, ...]] = (Fill.LEVEL, Fill.REAL, Fill.HIGH, Fill.LOW)
    logit_deviation: ClassVar[float] = 1.5

    n: int
    heads: int
    kvheads: int = USUAL
    q: int
    kv: int = USUAL
    d: int
    dv: int = USUAL
    causal: bool = False
    causalend: bool = False
    window: int = 0
    bias: Shape = ()
    mask: Shape = ()
    ragged: bool = False
    scale: float = float(USUAL)
    dropout: float = 0.0
    layout: str

    def __post_init__(self) -> None:
        for field, leader in FOLLOWS.items():
            if getattr(self, field) == USUAL:
                object.__setattr__(self, field, getattr(self, leader))
        for field, most in (("d", MOST_CHANNELS), ("window", MAX_STEP)):
            if (value := getattr(self, field)) > most:
                raise CaseError(f"'{word(field, value)}' is past the limit of {most:,}")
        if math.isclose(self.scale * math.sqrt(self.d), 1, rel_tol=1e-5):  # as logs print it
            object.__setattr__(self, "scale", float(USUAL))
        super().__post_init__()

    def is_default(self, field: str) -> bool:
        if field in FOLLOWS:
            return getattr(self, field) == getattr(self, FOLLOWS[field])
        return super().is_default(field)

    def value_of(self, name: str) -> Any:
        return self.factor if name == "scale" else super().value_of(name)

    @property
    def factor(self) -> float:
        """Of the logits."""
        return self.d**-0.5 if self.scale == USUAL else self.scale

    @property
    def group(self) -> int:
        """The query heads that share one head of keys and values."""
        return self.heads // self.kvheads

    @property
    def logits(self) -> int:
        return self.n * self.heads * self.q * self.kv

    @property
    def looks_back_only(self) -> bool:
        return self.causal or self.causalend or bool(self.window)

    @property
    def only_causal(self) -> bool:
        """Whether a framework's flag says it all, so that the case needs no mask."""
        is_causal = self.causal or (self.causalend and self.q == self.kv)
        return is_causal and not (self.window or self.ragged or self.bias or self.mask)

    @cached_property
    def lengths(self) -> list[tuple[int, int]]:
        """Each sample's queries and keys. The first of several is whole, and none is empty."""
        shares = (89 - self.ragged * 34 * (i + (self.n == 1)) % 89 for i in range(self.n))
        return [
            (math.ceil(self.q * share / 89), math.ceil(self.kv * share / 89)) for share in shares
        ]

    @property
    def is_live(self) -> np.ndarray:
        """Whether a query is no padding, as (sample, 1, query, 1). Samples that are alike share."""
        lengths = np.array(self.lengths if self.ragged else self.lengths[:1])
        return (np.arange(self.q) < lengths[:, :1])[:, None, :, None]

    @property
    def key_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The first key that each query sees, and the one past its last. Padding sees them all."""
        lengths = np.array(self.lengths if self.ragged else self.lengths[:1])
        queries, keys = lengths.T[:, :, None, None, None]
        past = np.arange(self.q)[:, None] + 1 + self.causalend * (keys - queries)
        first = np.maximum(past - self.window, 0) * bool(self.window)
        end = np.minimum(past, keys) if self.looks_back_only else keys
        return np.where(self.is_live, first, 0), np.where(self.is_live, end, self.kv)

    @property
    def stretch(self) -> int:
        """So many queries have one that is solved. It divides a tile, so that none goes without."""
        return min(2 ** ((self.logits - 1) // MOST_LOGITS).bit_length(), TILE)

    @property
    def solved_queries(self) -> int:
        """Per head, besides those at the edges."""
        return math.ceil(self.q / self.stretch)

    @property
    def is_sampled(self) -> bool:
        return self.solved_queries < self.q

    def products_over(self, queries: int) -> int:
        per_logit = 2 * (self.d + self.dv) + 128
        return super().products + self.n * self.heads * (PER_HEAD + queries * self.kv * per_logit)

    @property
    def products(self) -> int:
        return self.products_over(self.q)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        extras = {"bias": self.bias, "mask": self.mask}
        return {
            "q": (self.n, self.heads, self.q, self.d),
            "k": (self.n, self.kvheads, self.kv, self.d),
            "v": (self.n, self.kvheads, self.kv, self.dv),
            **{name: (*outer, self.q, self.kv) for name, outer in extras.items() if outer},
        }

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n, self.heads, self.q, self.dv)}

    @property
    def sizes(self) -> dict[str, int]:
        return super().sizes | ({"the dropout mask": self.logits} if self.dropout else {})

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {"bwd": ("q", "k", "v", *["bias"] * bool(self.bias))}

    def passes_of(self, operation: str | None) -> tuple[str, ...]:
        return (operation,) if operation else self.passes

    @property
    def parameters(self) -> dict[str, Any]:
        return {
            "scale": self.factor,
            "causal": self.causal or self.causalend,
            "at_end": self.causalend,
            "window": self.window,
            "lengths": self.lengths,
            "dropout": self.dropout,
        }

    def storage(self, tensor: str) -> Float:
        others = {"mask": BOOLEAN, **OF_DROPOUT}
        return others.get(tensor, self.precision.storage)

    def memory_order(self, tensor: str, axes: int) -> Shape:
        is_swapped = self.layout == "bshd" and tensor not in ("bias", "dbias", "mask")
        return (0, 2, 1, 3) if is_swapped else (0, 1, 2, 3)

    def simpler_together(self) -> Iterator[dict[str, Any]]:
        """Without a bias or a mask, and with the words that follow another going down with it."""
        yield from ({name: ()} for name in ("bias", "mask") if getattr(self, name))
        for field, leader in FOLLOWS.items():
            if self.is_default(field):
                yield from ({leader: n, field: n} for n in smaller(getattr(self, field), 1))
            elif getattr(self, field) < getattr(self, leader):
                yield {leader: getattr(self, field)}

    def validate(self) -> None:
        if self.heads % self.kvheads:
            raise CaseError(f"'kvheads{self.kvheads}' must divide 'heads{self.heads}'")
        for one, other in (("causal", "causalend"), ("bias", "mask")):
            if getattr(self, one) and getattr(self, other):
                raise CaseError(f"'{one}' and '{other}' exclude each other; keep one of them")
        for name, outer in (("bias", self.bias), ("mask", self.mask)):
            if outer and outer not in {(n, h) for n in (1, self.n) for h in (1, self.heads)}:
                raise CaseError(
                    f"'{word(name, outer)}' must be its samples by its heads, each of them all "
                    f"or 1, as in '{name}{self.n}x{self.heads}' or '{name}1x1'"
                )
        if not SCALES[0] <= self.factor <= SCALES[1]:
            raise CaseError(f"'scale{self.factor:g}' must lie between {SCALES[0]} and {SCALES[1]}")
        if self.dropout > MOST_DROPOUT:
            raise CaseError(f"'dropout{self.dropout:g}' is past the limit of {MOST_DROPOUT}")
        if self.causalend and self.q > self.kv:
            raise CaseError(f"'causalend' leaves {self.q - self.kv} queries without a key")
        if self.window and (blind := self.q - self.kv - self.window + 1) > 0:
            raise CaseError(f"'window{self.window}' leaves {blind} queries without a key")
