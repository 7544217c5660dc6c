"""One way in which cuDNN can compute something."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Engine:
    """A graph engine with its knobs, a legacy algorithm, or a mode. Any process can find it.

    The name of a heuristic mode stands for whatever that mode ranks first.
    """

    name: int | str
    # Which pass of a convolution. The engines of other ops do all passes.
    operation: str | None = None
    knobs: tuple[tuple[str, int], ...] = ()
    # What Get or Find said that it needs, and so all that it gets.
    promised_workspace: int | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    # Its place among the offers of each heuristic mode that has it; 1 is the first.
    ranks: dict[str, int] = field(default_factory=dict, compare=False)
    is_precompiled: bool = field(default=True, compare=False)
