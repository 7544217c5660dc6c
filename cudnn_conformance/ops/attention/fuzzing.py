"""Random attentions. A new head size, type or feature costs a compilation, and a length none."""

from typing import Any

from ...cases import Dice
from .case import Attention

TILES = (16, 32, 64, 64, 128, 128, 256)
HEAD_SIZES = (
    *[(64, 64)] * 4,
    *[(128, 128)] * 2,
    *((8, 8), (40, 40), (80, 80), (256, 256), (64, 32), (48, 128), (192, 128), (160, 96)),
)
MOST_LOGITS = 2**19


def length(dice: Dice) -> int:
    """Mostly at the edge of a tile."""
    if dice.chance(0.3):
        return dice.size(700)
    return dice.pick(TILES) * dice.upto(5) + dice.pick((-2, -1, 0, 0, 0, 1, 2))


def random_attention(dice: Dice) -> Attention:
    d, dv = dice.pick(HEAD_SIZES)
    features: dict[str, Any] = {"d": d, "dv": dv, "ragged": dice.chance(0.2)}
    features |= {"dtype": dice.pick(("fp16", "bf16")), "layout": dice.pick(Attention.layouts)}
    features |= dice.pick(({}, {}, {}, {"causal": True}, {"causal": True}, {"causalend": True}))
    extra = dice.pick((*[None] * 6, "bias", "bias", "mask", "dropout"))
    if extra == "dropout":
        features["dropout"] = dice.pick((0.1, 0.25, 0.5))
    if dice.chance(0.15):
        features["scale"] = dice.pick((0.01, 0.3, 1.0))
    while True:
        n, kvheads = dice.pick((1, 1, 2, 3)), dice.pick((1, 1, 2, 3))
        heads, kv = kvheads * dice.pick((1, 1, 1, 2, 4, 7)), length(dice)
        q = dice.pick((1, kv, kv, kv, length(dice), length(dice)))
        if n * heads * q * kv <= MOST_LOGITS:
            break
    if dice.chance(0.15):
        features["window"] = min(length(dice), dice.upto(kv))
    if extra in ("bias", "mask"):
        features[extra] = dice.pick((1, n)), dice.pick((1, heads))
    return Attention(n=n, heads=heads, kvheads=kvheads, q=q, kv=kv, **features)
