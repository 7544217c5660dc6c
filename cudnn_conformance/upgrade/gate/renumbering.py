"""Pairing the engines of two versions of cuDNN, for an op whose engines get new numbers."""

from msgspec.structs import replace

from ...ops import OPS
from ...records import Key, Record
from .runs import Run, Test


def in_new_numbers(key: Key, before: Run, old: Test, after: Run, new: Test) -> Test:
    """The baseline's test, with its failures under the numbers that the candidate would give."""
    op = OPS.get(key.op or "")
    if not (op and old.failures) or op.engines.keeps_its_numbers or key.is_pinned:
        return old
    was, now = before.record(old), after.record(new)
    if not (was.library and now.library) or was.library.version == now.library.version:
        return old
    pins = {
        one: other
        for name in was.passes
        for one, other in zip(in_order(was, name), in_order(now, name), strict=False)
    }
    failures = {}
    for seen in old.seen:
        if engine := seen.symptom.engine:
            renamed = pins.get(engine, f"{engine} of {was.library.version}")
            seen = replace(seen, symptom=replace(seen.symptom, engine=renamed))
        failures[seen.symptom.identity] = seen
    return replace(old, failures=failures)


def in_order(record: Record, name: str) -> list[str]:
    """As cuDNN offered them, so that a failure which moves up to the first choice is a new one."""
    if record.engines is None:
        return [pin for pin in record.pins(name) if pin.startswith(name)]
    own = record.engines.get(name)
    return [f"{name}:{engine}" for engine in own.ran] if own else []
