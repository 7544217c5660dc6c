"""Reading the value of an option. A bad one raises a ValueError, whose message is one line."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ..libcudnn.candidate import library_folder

MAX_SHARDS = 10_000


def one_of(allowed: Sequence[str]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.strip().lower() not in allowed:
            raise ValueError(f"{text!r} is not one of {', '.join(allowed)}")
        return text.strip().lower()

    return read


def any_of(allowed: Collection[str]) -> Callable[[Sequence[str]], list[str]]:
    def read(texts: Sequence[str]) -> list[str]:
        names = (name for text in texts for name in text.replace(",", " ").split() or [""])
        return list(dict.fromkeys(map(one_of([*allowed]), names)))

    return read


def up_to(most: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) <= most:
                return float(text)
        raise ValueError(f"{text!r} is not a number above 0 and up to {most:,}")

    return read


def whole(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or not least <= float(text) <= most:
            raise ValueError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return read


def one_shard(text: str) -> list[int]:
    which, slash, count = (part.strip() for part in text.partition("/"))
    if not slash:
        raise ValueError(f"{text!r} is not I/N, as in 2/8")
    total = whole(1, MAX_SHARDS)(count)
    return [whole(1, total)(which), total]


def cudnn_folder(text: str) -> str:
    return str(library_folder(Path(text).expanduser()))
