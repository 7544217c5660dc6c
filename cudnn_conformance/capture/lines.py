"""What terminals, launchers and browsers add to a program's lines, and how to be rid of it."""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
SPELLED_COLOUR = re.compile(r"(?:\x1b|\ufffd|␛|\\u001[bB]|\\x1[bB]|\\033|#033|\^\[)\[[\d;]*[mK]")
DATE = r"(?:[A-Z][a-z]{2} +){0,2}(?:[IWEF]?[\d/-]++[T _])?"
CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| UTC)?"
STAMP = rf"(?:\[?{DATE}{CLOCK}\]?:?|\[ *\d+\.\d+\]|\d{{10}}(?:\.\d+)?(?=\s))(?: std\w+ [FP])?"
# As torchrun, syslog, mpirun and Ray label each process's lines; then srun and Docker Compose.
BRACKETED = r"[\w.-]*\[\w*\d\]:|\[\d+,\d+\]<\w+>:|\(\w[^()\n]* pid=\d+[^()\n]*\)"
LABEL = rf"{BRACKETED}|\d+:(?= |$)|[\w.-]+\d +\|(?= )"
PREFIX = re.compile(
    rf"^(?:> )*+(?:{STAMP}(?:(?: +[\w.\[\]-]+){{1,3}}?(?= +(?:{BRACKETED})))?[ \t]*)*+"
    rf"((?: *(?:{LABEL}))*+)(?: *{STAMP})?",
    re.M,
)
LINE_NUMBER = re.compile(r"^ *\d+(?:[ \t]|$)", re.M)
BLANK = re.compile(r"[^\S\n]+")
ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt]?)")
PLAIN = str.maketrans("“”\u2018\u2019", "\"\"''", "\ufeff\u200b│")


def without_colours(text: str) -> str:
    return COLOUR.sub("", text) if "\x1b" in text else text


@lru_cache(maxsize=2**10)
def label_of(line: str) -> str:
    return prefix[1] if (prefix := PREFIX.match(line)) else ""


def by_rank(parts: Sequence[str]) -> list[list[str]]:
    """Each rank's share of each part, without prefixes. An unlabelled line continues the last."""
    parts = [SPELLED_COLOUR.sub("", part).translate(PLAIN) for part in parts]
    if all(LINE_NUMBER.match(line) for part in parts for line in part.splitlines() if line):
        parts = [LINE_NUMBER.sub("", part) for part in parts]
    pieces = [PREFIX.split(part)[1:] for part in parts]
    labels = [label for own in pieces for label in own[::2] if label]
    are_ranks = len(set(labels)) < len(labels)  # or else they number the lines
    shares: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in parts])
    rank = ""
    for place, own in enumerate(pieces):
        for label, line in zip(own[::2], own[1::2], strict=True):
            rank = label if label and are_ranks else rank
            shares[rank][place].append(line)
    return [["".join(lines) for lines in share] for share in shares.values()]


def squeezed(text: str) -> str:
    """Without white space, and without the escapes of HTML and JSON."""
    return "".join(unescaped("".join(text.split())).split())


def squeezed_lines(text: str) -> str:
    return BLANK.sub("", unescaped(text))


def unescaped(text: str) -> str:
    plain = ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", text)
    return without_colours(html.unescape(plain))
