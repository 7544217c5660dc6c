"""Putting the fields that a text holds together into errors, which may be cut off or mixed."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ..cases import Case, CaseError
from ..ops.reading import Inexpressible, Mismatch
from .errors.form import Ambiguous, Form, Lacking, Values
from .lines import squeezed, squeezed_lines

REACH = 2**13  # between two fields of one error
MOST_COMBINATIONS = 2**13
LONGEST_VALUE = 120  # in a remark
UNREADABLE = (LookupError, ValueError, ArithmeticError, TypeError, AttributeError)

Outcome = tuple[Case | str, ...] | str  # a string is a remark


class Excerpt:
    """One rank's text. Only errors that begin in its middle part are read."""

    def __init__(self, parts: list[str]) -> None:
        before, own, after = map(squeezed, parts)
        self.parts, self.text = parts, before + own + after
        self.own = range(len(before), len(before) + len(own))

    @cached_property
    def lines(self) -> str:
        return squeezed_lines("".join(self.parts))


@dataclass
class Run:
    """Fields that follow each other in their form's order, by their place in it."""

    form: Form
    found: dict[int, re.Match[str]]

    @property
    def start(self) -> int:
        return self.found[min(self.found)].start()

    @property
    def end(self) -> int:
        return self.found[max(self.found)].end()

    @property
    def values(self) -> Values:
        return {self.form.fields[place].name: match for place, match in self.found.items()}

    @property
    def missing(self) -> list[str]:
        fields = enumerate(self.form.fields)
        return [field.name for at, field in fields if field.is_required and at not in self.found]

    @property
    def is_unfinished(self) -> bool:
        return bool(self.missing) or len(self.form.fields) - 1 not in self.found

    @property
    def is_telling(self) -> bool:
        return any(self.form.fields[place].is_telling for place in self.found)

    @property
    def has_heading(self) -> bool:
        return "" in self.values

    def is_wrapped(self, excerpt: Excerpt) -> bool:
        return any(printed(match) not in excerpt.lines for match in self.found.values())


def printed(match: re.Match[str]) -> str:
    return match.string[match.start() : max(end for _, end in match.regs)]


def outcomes(form: Form, excerpt: Excerpt) -> Iterator[Outcome]:
    broke_off = -math.inf
    for group in tangles(runs(form, excerpt.text)):
        first = group[0]
        if first.start in excerpt.own and any(run.is_telling for run in group):
            # The rest of a line that broke off may have been joined to this one's beginning.
            may_be_joined = first.start - broke_off < REACH and not first.missing
            if len(group) > 1:
                yield from untangled(group, excerpt)
            elif may_be_joined and first.is_wrapped(excerpt):
                yield mixed(form)
            else:
                yield outcome(first)
        if any(run.missing and (run.is_telling or run.has_heading) for run in group):
            broke_off = group[-1].end


def runs(form: Form, text: str) -> list[Run]:
    places = defaultdict(list)
    for place, field in enumerate(form.fields):
        places[field.pattern].append(place)
    matches = (match for pattern in places for match in re.finditer(pattern, text))
    found: list[Run] = []
    for match in sorted(matches, key=re.Match.start):
        own = places[match.re.pattern]
        is_near = found and match.start() - found[-1].end < REACH
        if later := [place for place in own if is_near and place > max(found[-1].found)]:
            found[-1].found[later[0]] = match
        else:
            found.append(Run(form, {own[0]: match}))
    return found


def tangles(found: list[Run]) -> list[list[Run]]:
    """A run without its beginning continues an earlier one, and is mixed with all since that."""
    groups: list[list[Run]] = []
    unfinished = None  # the first group that may yet be continued
    for run in found:
        if groups and run.start - groups[-1][-1].end >= REACH:
            unfinished = None
        elif groups and 0 not in run.found and (unfinished is not None or is_stray(run)):
            unfinished = len(groups) - 1 if unfinished is None else unfinished
            for group in groups[unfinished + 1 :]:
                groups[unfinished] += group
            groups[unfinished + 1 :] = []
            groups[-1].append(run)
            unfinished = None if is_balanced(groups[-1]) else unfinished
            continue
        groups.append([run])
        if unfinished is None and run.is_unfinished:
            unfinished = len(groups) - 1
    return groups


def is_stray(run: Run) -> bool:
    return any(field.is_required for field in run.form.fields[: min(run.found)])


def is_balanced(group: list[Run]) -> bool:
    """Whether it holds the fields of a whole number of errors."""
    fields = group[0].form.fields
    counts = Counter(match.re.pattern for run in group for match in run.found.values())
    each = Counter(field.pattern for field in fields)
    expected = (field.pattern for field in fields if field.is_required or counts[field.pattern])
    return len({counts[pattern] / each[pattern] for pattern in expected}) == 1


def untangled(group: list[Run], excerpt: Excerpt) -> Iterator[Outcome]:
    """An error is certain if one of its values fits no other combination of those at hand."""
    form = group[0].form
    distinct: dict[str, dict[str, re.Match[str]]] = defaultdict(dict)
    for run in group:
        for match in run.found.values():
            distinct[match.re.pattern][printed(match)] = match
    texts = {text for own in distinct.values() for text in own}
    if not is_balanced(group):
        whole = (run for run in group if {*map(printed, run.found.values())} == texts)
        only = next((run for run in whole if not run.is_wrapped(excerpt)), None)
        yield outcome(only) if only else mixed(form)
        return
    choices = {field.name: own for field in form.fields if (own := distinct[field.pattern])}
    possible: dict[str, dict[Outcome, None]] = {t: {} for own in choices.values() for t in own}
    if math.prod(map(len, choices.values())) <= MOST_COMBINATIONS:
        for choice in product(*choices.values()):
            values = {name: choices[name][text] for name, text in zip(choices, choice, strict=True)}
            try:
                result = reading(form, values)
            except (Mismatch, *UNREADABLE):
                continue
            for text in choice:
                possible[text][result] = None
    # A value that fits nothing shows that the errors are not what they seem.
    certain = [next(iter(own)) for own in possible.values() if len(own) == 1]
    certain = certain if all(possible.values()) else []
    yield from dict.fromkeys(certain)
    if not all(own.keys() & certain for own in possible.values()):
        yield mixed(form)


def mixed(form: Form) -> str:
    return f"{form.name} is ambiguous: the lines of several errors are mixed, without labels."


def outcome(run: Run) -> Outcome:
    form = run.form
    if run.missing:
        return partial(form, run.values, run.missing)
    try:
        return reading(form, run.values)
    except Mismatch as mismatch:
        return f"{form.name} contradicts itself: {mismatch}."
    except UNREADABLE:
        return f"{form.name} is unreadable."


def reading(form: Form, values: Values) -> Outcome:
    try:
        return tuple(form.read(values))
    except Lacking as what:
        return partial(form, values, [str(what)])
    except Ambiguous as readings:
        return f"{form.name} is ambiguous: it is {readings}."
    except Mismatch:
        raise
    except (Inexpressible, CaseError) as what:
        return f"No case id for {what}."


def partial(form: Form, values: Values, missing: list[str]) -> str:
    held = "; ".join(f"{name} {shown(match)}".strip() for name, match in values.items() if name)
    holds = f"holds {held}. It " if held else "is cut off. It "
    return f"{form.name} {holds}lacks {'; '.join(missing)}."


def shown(match: re.Match[str]) -> str:
    value = " ".join(group.strip(",") for group in match.groups() if group)
    return f"({value})" if 0 < len(value) <= LONGEST_VALUE else ""
