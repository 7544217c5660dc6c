"""What the terminal shows of engine sweeps, and of Get against Find."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..cases import PRECISIONS
from ..ops import OPS
from ..records import Record
from ..records.forms import named_form
from .text import aligned

PASS_ORDER = {"fwd": 0, "dgrad": 1}
REGRET_COLUMNS = [(api, name) for api in ("graph", "legacy") for name in ("fwd", "dgrad", "wgrad")]
MOST_SHAPES = 20
COUNTS = ("compiled", "declined", "out_of_memory", "skipped")


def coverage(records: Sequence[Record]) -> list[str]:
    runs: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    totals: Counter[str] = Counter()
    for record in records:
        for name, counts in (record.engines or {}).items():
            family = OPS[record.op or ""].engines.family
            runs[family, name, named_form(record).dtype].update(counts.ran)
            totals.update({key: getattr(counts, key) for key in COUNTS})
        totals["failed"] += len(record.failed_engines) * (record.engines is not None)
    total = sum(engines.total() for engines in runs.values())
    if not total:
        return []

    rows = [["engines (runs)", *PRECISIONS]]
    families = [op.engines.family for op in OPS.values()]
    swept = {(family, name) for family, name, _ in runs}
    for op, name in sorted(swept, key=lambda r: (families.index(r[0]), PASS_ORDER.get(r[1], 2))):
        cells = [runs[op, name, dtype] for dtype in PRECISIONS]
        if any(cells):
            counted = (f"{len(cell)} ({cell.total():,})" if cell else "-" for cell in cells)
            rows.append([f"{op} {name}", *counted])
    facts = (
        f"Engine runs: {total:,}, of which {totals['failed']:,} failed and {totals['compiled']:,} "
        f"were compiled at run time. cuDNN declined {totals['declined']:,} more"
    )
    too_big = f", and {totals['out_of_memory']:,} ran out of memory" * bool(totals["out_of_memory"])
    skipped = f" Skipped, as their engine had broken a worker: {totals['skipped']:,}."
    return [*aligned(rows, labels=1), f"{facts}{too_big}.{skipped * bool(totals['skipped'])}"]


def regret(records: Sequence[Record]) -> list[str]:
    shapes = {
        record.case: [
            record.selection.get(n, {}).get(api, {}).get("regret") for api, n in REGRET_COLUMNS
        ]
        for record in records
        if record.selection
    }
    worst_first = sorted(shapes, key=lambda case: -max(filter(None, shapes[case])))
    rows = [
        ["regret: Get's time over the best", "graph", "", "", "legacy", "", ""],
        ["", *(name for _, name in REGRET_COLUMNS)],
        *(
            [case, *(f"{value:.2f}" if value else "-" for value in shapes[case])]
            for case in worst_first[:MOST_SHAPES]
        ),
    ]
    more = [f"The records have {len(shapes) - MOST_SHAPES:,} more."] * (len(shapes) > MOST_SHAPES)
    return [*map(str.rstrip, aligned(rows, labels=1)), *more] if shapes else []
