"""The values one step down from a field of a case."""

from collections.abc import Iterator
from typing import Any


def smaller(value: Any, least: int) -> Iterator[Any]:
    match value:
        case bool():
            yield from [False] * value
        case int():
            # Steps that halve find a threshold in few tries, and keep an alignment on the way.
            steps = {1 << power for power in range((value - least).bit_length())}
            yield from {value - step for step in steps} | {least, max(value // 2, least)} - {value}
        case tuple():
            for axis, own in enumerate(value):
                for less in smaller(own, least):
                    yield (*value[:axis], less, *value[axis + 1 :])
            if len(value) > 1 and len(set(value)) == 1:
                yield from ((less,) * len(value) for less in smaller(value[0], least))
