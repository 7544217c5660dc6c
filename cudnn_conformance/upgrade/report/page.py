"""Filling the template."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ...cases import PRECISIONS
from ...host.files import check_replaceable, replacing
from ...records.folder import FolderError, writing
from ...summary.cards import CARD_COLUMNS
from ...summary.text import tests
from ..gate import Decision, Policy, Run, decide, defects, evidence, load_run
from . import plots, tables
from .history import Digest, digest_of, slimmed

TITLE, HEAD_CHARACTERS = "\n<title>cuDNN conformance: ", 1000
STYLES = {0: "good", 1: "bad", 2: "warn"}


def write_report(
    folders: Sequence[Path], baseline: Path | None, policy: Policy, file: Path
) -> None:
    check_replaceable(file, "report", lambda page: TITLE in page.read(HEAD_CHARACTERS))

    def load(folder: Path) -> Run:
        run = load_run(folder, policy.across_models)
        if not run.description:
            raise FolderError(run.damage[0])
        return run

    latest: deque[Run] = deque(maxlen=2)  # a run can be large

    def digest(folder: Path) -> Digest:
        latest.append(load(folder))
        return digest_of(latest[-1])

    digests = slimmed(map(digest, folders))
    after = latest.pop()
    before = load(baseline) if baseline else next(iter(latest), None)
    write_page(after, decide(before, after, policy) if before else None, digests, file)


def own_verdict(run: Run) -> tuple[str, str, str, list[str]]:
    """Without a baseline: the verdict, its style, its grounds and what is missing."""
    doubts = [*evidence.flaws(run), *evidence.doubts(run, allow_cpu=False), *evidence.refusals(run)]
    failed = {key for key, seen in run.seen() if not seen.symptom.known}
    known = {key for key, _ in run.seen()} - failed
    grounds = f"{tests(len(run.tests))}. Failed: {len(failed):,}. Known issues: {len(known):,}."
    code = 1 if failed else 2 if doubts else 0
    return ("passed", "failed", "cannot tell")[code], STYLES[code], grounds, doubts


def write_page(run: Run, decision: Decision | None, digests: Sequence[Digest], file: Path) -> None:
    if decision:
        verdict = (decision.verdict, STYLES[decision.exit_code], decision.grounds, decision.doubts)
    else:
        verdict = own_verdict(run)
    sections = [
        *(tables.changes(decision) if decision else ()),
        *tables.findings(run, digests if len(digests) > 1 else ()),
        tables.timings(run),
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        dict(zip(("verdict", "style", "grounds", "doubts"), verdict, strict=True)),
        run=run,
        decision=decision,
        defects=defects,
        not_tested=evidence.in_words(decision.not_tested if decision else evidence.untested(run)),
        types=PRECISIONS,
        matrix=tables.matrix(run),
        cards=tables.cards(run),
        card_columns=CARD_COLUMNS,
        speed=decision and plots.speed(decision),
        trends=plots.trends(digests),
        frame=plots,
        sections=[section for section in sections if section["groups"]],
    )
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            draft.write(page.encode(errors="backslashreplace"))
