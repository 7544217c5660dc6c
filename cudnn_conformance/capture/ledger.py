"""The distinct cases of a program, with their calls, and all that is no case."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from ..cases import LAYOUTS, Case
from ..ops.conv.case import Conv
from ..ops.convtranspose.case import transposed
from ..ops.reading import Work, with_tf32

MAX_CASES = 100_000  # a case file has room for them
MAX_KINDS = 1000  # of complaints, and of work that is no case
SWAPPED = {"fwd": "dgrad", "dgrad": "fwd"}


@dataclass
class Entry:
    calls: Counter[str] = field(default_factory=Counter)  # by pass, in the order first seen
    remarks: dict[str, None] = field(default_factory=dict)
    may_be_tf32: bool = False
    latest: dict[str, int] = field(default_factory=dict)  # by pass, the number of its last call
    nearest: tuple[float, str] = (float("inf"), "")  # of the other passes to the last wgrad

    def add(self, work: Work, clock: int) -> None:
        self.calls[work.pass_name] += 1
        self.remarks |= dict.fromkeys(work.remarks)
        self.may_be_tf32 |= work.on_tensor_cores is not None
        self.latest[work.pass_name] = clock
        if wgrad := self.latest.get("wgrad"):
            others = [(abs(at - wgrad), name) for name, at in self.latest.items() if at != wgrad]
            before = [] if wgrad == clock else [self.nearest]
            self.nearest = min([*before, *others], key=lambda gap: gap[0], default=self.nearest)

    @property
    def is_transposed(self) -> bool:
        """Its data gradient came first. Autotuning can do that too, but a step then shows it."""
        first = next((name for name in self.calls if name in SWAPPED), None)
        return first == "dgrad" and ("fwd" not in self.calls or self.nearest[1] != "dgrad")


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[Case, Entry] = {}
        self.others: Counter[str] = Counter()
        self.complaints: Counter[str] = Counter()
        self.fused_into: set[Case] = set()  # their gradients are logged under these plain cases
        self.versions: set[str] = set()  # of cuDNN
        self.clock = 0
        self.saw_tf32 = False

    def add(self, work: Work) -> None:
        if work.case not in self.entries:
            work = work._replace(case=next(filter(self.entries.get, twins(work.case)), work.case))
        if work.case not in self.entries:
            if len(self.entries) == MAX_CASES:
                return self.add_other(f"cases past the limit of {MAX_CASES:,}")
            self.entries[work.case] = Entry()
            if isinstance(work.case, Conv) and work.case.fusible:
                plain = replace(work.case, bias=False, residual=False, relu=False)
                self.fused_into |= {plain, *twins(plain)}
        self.clock += 1
        self.entries[work.case].add(work, self.clock)
        self.saw_tf32 |= bool(work.on_tensor_cores) and work.case.dtype == "fp32"

    def add_other(self, name: str) -> None:
        count(self.others, name, "further kinds of work")

    def add_complaint(self, line: str) -> None:
        count(self.complaints, line, "further kinds of errors and warnings")

    def settled(self, case: Case) -> Case:
        """As the program knows it, given all of its calls."""
        entry = self.entries.get(case, Entry())
        is_transposed = entry.is_transposed and case not in self.fused_into
        case = with_tf32(case, entry.may_be_tf32 and self.saw_tf32)
        return transposed(case) if isinstance(case, Conv) and is_transposed else case

    def cases(self) -> dict[Case, Entry]:
        cases: dict[Case, Entry] = {}
        for logged, entry in self.entries.items():
            case = self.settled(logged)
            names = SWAPPED if case.op != logged.op else {}
            merged = cases.setdefault(case, Entry())
            merged.calls.update({names.get(name, name): n for name, n in entry.calls.items()})
            merged.remarks |= entry.remarks
        return cases

    def case_lines(self) -> Iterator[str]:
        return (case_line(case.id, own.calls, own.remarks) for case, own in self.cases().items())

    def remark_lines(self) -> Iterator[str]:
        remarked = ((case, own.remarks) for case, own in self.cases().items() if own.remarks)
        return (f"{case} came with {' and '.join(remarks)}." for case, remarks in remarked)

    def other_lines(self) -> Iterator[str]:
        return (other_line(name, n) for name, n in self.others.most_common())

    def complaint_lines(self) -> Iterator[str]:
        return (f"{line} ({number:,}x)" for line, number in sorted(self.complaints.items()))


def case_line(case: str, by_pass: Counter[str], remarks: Collection[str]) -> str:
    passes = ", ".join(f"{name} {number:,}" for name, number in by_pass.items())
    besides = f"; with {' and '.join(remarks)}" if remarks else ""
    return f"{case}  # {calls(by_pass.total())}: {passes}{besides}"


def other_line(name: str, number: int) -> str:
    return f"No case id for {name}: {calls(number)}"


def twins(case: Case) -> list[Case]:
    """With one position, the layouts are the same, and a framework names either in each pass."""
    if isinstance(case, Conv) and {*case.size, *case.kernel, *case.out} == {1}:
        return [replace(case, layout=layout) for layout in LAYOUTS]
    return []


def count(counter: Counter[str], name: str, overflow: str) -> None:
    counter[name if name in counter or len(counter) < MAX_KINDS else overflow] += 1


def calls(number: int) -> str:
    return f"{number:,} call" + "s" * (number != 1)
