"""Filling the templates with one case's numbers."""

import math
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from ..backends.common import Settings
from ..backends.direct import USUAL_MEMORY, Memory
from ..backends.layouts import at_least_2d
from ..cases import Case, SpatialCase, Tensors
from ..cases.views import View
from ..host.terminal import printable
from ..libcudnn.engine import Engine
from .templating import TEMPLATES

WIDTH, MOST_LINES, MOST_COMMENT_LINES = 100, 200, 5
WITHOUT_1D = ("cupy", "tensorflow")
NUMBERED = re.compile(r"_\d+$")  # as the weights of an RNN's layers are


class NoScript(Exception):
    """No short script can do this. The message is one line."""


@dataclass(frozen=True)
class Run:
    """Some passes of a case. Only a direct backend is told an engine and a memory."""

    case: Case
    passes: tuple[str, ...]
    engine: Engine | None = None
    memory: Memory = USUAL_MEMORY
    view: View | None = None


@dataclass(frozen=True)
class Script:
    run: Run
    settings: Settings
    bounds_for: Callable[[Case, Tensors], dict[str, Any]]  # the suite's, on these inputs
    culprit: tuple[Run, ...] = ()
    failure: str = ""  # any text, as are the versions
    versions: str = ""
    kind: str | None = None  # of the failure
    fill: str | None = None  # that showed it
    seed: int = 0
    repeat: int = 1
    timeout: float = math.inf
    saved: Tensors | None = None  # as input_NAME, want_NAME and bound_NAME
    compares: bool = True
    judges_only_some: bool = False  # those results whose right values were saved

    def text(self) -> str:
        comment = wrapped(self.failure)[:MOST_COMMENT_LINES] + wrapped(self.versions)
        try:
            code = self.part("script", self.run)
        except jinja2.TemplateNotFound:
            backend, op = self.settings.backend, self.run.case.op
            raise NoScript(f"there is no script for {op} in {backend}") from None
        # The docstring is first, as Python obeys `coding:` in a comment on the first two lines.
        top = ['"""Exits with 0 once this fault is gone. Written by cudnn-conformance."""']
        lines = [*top, *(f"# {line}" for line in comment), *map(folded, spaced(code).splitlines())]
        if (text := "\n".join(lines) + "\n").count("\n") > MOST_LINES:
            raise NoScript(f"with its culprit, the script would exceed {MOST_LINES} lines")
        return text

    def part(self, name: str, run: Run) -> str:
        case = self.shaped(run.case)
        sources = [s for p, names in case.gradient_passes.items() if p in run.passes for s in names]
        operands = dict.fromkeys(
            "**weights" if NUMBERED.search(n) else n for n in case.input_shapes
        )
        facts = vars(self.settings) | vars(run) | {"script": self, "case": case, "sources": sources}
        return TEMPLATES.get_template(f"{name}.j2").render(
            facts,
            operands=", ".join(operands),
            shapes=case.input_shapes | case.upstream_shapes,
            gpu=self.settings.device == "gpu",
            seed=self.seed % 2**32,
        )

    def shaped(self, case: Case) -> Case:
        if isinstance(case, SpatialCase) and self.settings.backend in WITHOUT_1D:
            return at_least_2d(case)
        return case

    def arrays(self) -> Tensors:
        """Those saved, with the axis that a 1-D case may have gained."""
        grew = self.shaped(self.run.case) != self.run.case
        saved = (self.saved or {}).items()
        return {name: a[:, :, None] if grew and a.ndim == 3 else a for name, a in saved}

    @property
    def plants_non_finite(self) -> bool:
        return not all(np.isfinite(array).all() for array in (self.saved or {}).values())

    def largest_bounds(self) -> dict[str, float]:
        """For the very inputs that the script will draw. Numbered tensors share one."""
        drawn: dict[str, Any] = {}
        exec(f"import numpy as np\n{self.part(f'inputs/{self.run.case.op}', self.run)}", drawn)
        largest: dict[str, float] = {}
        for name, bound in self.bounds_for(self.shaped(self.run.case), drawn["inputs"]).items():
            kind = NUMBERED.sub("", name)
            rounded_up = float(f"{1.05 * np.max(bound, where=np.isfinite(bound), initial=0):.2g}")
            largest[kind] = max(rounded_up, largest.get(kind, 0))
        return largest


def wrapped(text: str) -> list[str]:
    lines = map(printable, text.splitlines())
    return [
        part for line in lines for part in textwrap.wrap(line, WIDTH - 2, break_on_hyphens=False)
    ]


def spaced(code: str) -> str:
    """With a blank line around each function, and after the imports."""
    code = re.sub(r"\n+", "\n", code).lstrip()
    for helper in set(re.findall(r"(?m)^def (?!run|forward).*\n(?: .*\n)+", code)):
        before, _, after = code.partition(helper)  # a culprit may have defined it already
        code = before + helper + after.replace(helper, "")
    parts = r"(?m)^((@.*\n)?def .*\n( .*\n)+|((import|from) .*\n)+)"
    return re.sub(r"\n\n+", "\n\n", re.sub(parts, r"\n\1\n", code)).lstrip()


def folded(line: str) -> str:
    """A case's numbers can make any line too long. It breaks at the outermost place that fits."""
    lines: list[str] = []
    line = line.replace("'", '"')
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    while len(line) > WIDTH:
        places = re.finditer(r"(?<=,) | (?=(for|if|[-+|]) )", line[: WIDTH + 1])
        depths = {m.start(): depth("".join(lines) + line[: m.start()]) for m in places}
        usable = [at for at in depths if len(indent) < at and (depths[at] or at < WIDTH - 1)]
        usable = [at for at in usable if not re.search(r"for \w+,$", line[:at])]
        at = max(usable, key=lambda at: (depths[at] > 0, at > WIDTH / 2, -depths[at], at))
        lines, line = [*lines, line[:at] + ("" if depths[at] else " \\")], indent + line[at + 1 :]
    return "\n".join([*lines, line])


def depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
