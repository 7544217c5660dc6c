"""Records to and from JSON."""

import json
from typing import Any

import msgspec

from .migration import symptoms_in
from .schema import Record

decode = msgspec.json.Decoder(Record).decode
UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


def encoded(value: Any) -> bytes:
    """One line of ASCII."""
    return json.dumps(json.loads(as_utf8(msgspec.to_builtins(value))), allow_nan=False).encode()


def as_utf8(keys: Any) -> bytes:
    """A byte that was not UTF-8 lives on in Python's text, and becomes a question mark here."""
    return json.dumps(keys, ensure_ascii=False).encode(errors="replace")


def decoded(line: bytes) -> Record:
    """Also from any earlier release, which wrote such bytes out, and kept no symptoms."""
    try:
        record = decode(line)
    except msgspec.DecodeError:
        record = decode(as_utf8(json.loads(line)))
    if record.failed and not record.symptoms:
        record.symptoms = symptoms_in(record)
    return record
