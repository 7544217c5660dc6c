"""Holding a call's results against a recomputation in float64 that does not use cuDNN."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch

from ...cases import Case, Tensors
from ...numerics import Allowance, Kind
from ...numerics.results import nothing_more
from ...ops.given import completed, overflows_at, solved_on
from ...ops.saved_calls import prefixed
from .calls import Call, on_host
from .kernels import Named, Piece


class Comparison(NamedTuple):
    flaws: dict[str, tuple[Kind, str]]  # by result, with the complaint
    has_overflowed: bool


@dataclass
class Findings:
    """Of one result, over its pieces."""

    wrong: int = 0
    not_finite: int = 0
    overflowed: int = 0
    worst: tuple[float, str] = (1.0, "")


@dataclass(frozen=True)
class Comparer:
    references: str  # the name of their package

    def pieces(self, call: Call, names: Collection[str], allowance: Allowance) -> Iterator[Piece]:
        case, recompute = call.read.case, call.read.recompute
        if not recompute:
            yield from self.on_the_host(call, names)
            return
        for piece in recompute(case, call.read.inputs, names, allowance):
            yield piece._replace(bound=completed(case, piece.name, piece.bound))

    def on_the_host(self, call: Call, names: Collection[str]) -> Iterator[Piece]:
        case = call.read.case
        reference = getattr(import_module(f"{self.references}.{case.op}"), case.op)
        trial = solved_on(case, reference, call.values())
        # As from one step of an RNN to the next, one overflow may reach every result.
        sizes = ((n, np.abs(own[np.isfinite(own)])) for n, own in trial.expected.items())
        may_overflow = any((own >= overflows_at(case, name)).any() for name, own in sizes)
        for name in names:
            right = torch.as_tensor(trial.expected[name], device="cpu")
            bound = torch.as_tensor(trial.bounds[name], dtype=right.dtype, device="cpu")
            yield Piece(name, (), right, bound.expand_as(right), may_overflow)

    def compare(self, call: Call, outputs: Any, allowance: Allowance = nothing_more) -> Comparison:
        reading = call.read
        results = call.results(outputs)
        found = {name: Findings() for name in results}
        for piece in self.pieces(call, results, allowance):
            hold(reading.case, piece, results, reading.judges_values, found[piece.name])
        flaws = {}
        for name, own in found.items():
            of_all = f"of {results[name].numel():,} elements"
            if own.not_finite:
                words = f"{name} has {own.not_finite:,} {of_all} not finite"
                flaws[name] = Kind.NOT_FINITE, f"{words}, though its inputs are finite"
            elif own.wrong:
                words = f"{name} has {own.wrong:,} {of_all} wrong; the worst: {own.worst[1]}"
                flaws[name] = Kind.WRONG_VALUE, words
        return Comparison(flaws, any(own.overflowed for own in found.values()))

    def answers(self, call: Call, name: str, shape: Any, allowance: Allowance) -> Tensors:
        """For the script, which then needs no reference."""
        dtype = np.float64 if call.read.case.precision.accumulator.itemsize > 4 else np.float32
        right, bound = np.zeros(shape, dtype), np.full(shape, np.finfo(dtype).max)
        for piece in self.pieces(call, [name], allowance):
            right[piece.place] = on_host(piece.right, dtype)
            if call.read.judges_values:
                bound[piece.place] = on_host(piece.bound, dtype)
        return prefixed("want", {name: right}) | prefixed("bound", {name: bound})


def hold(case: Case, piece: Piece, results: Named, judges_values: bool, found: Findings) -> None:
    right, bound = piece.right, piece.bound
    got = results[piece.name][piece.place].to(right.device, right.dtype)
    is_promised = bound.isfinite() & (got != right)
    is_finite = got.isfinite()
    shares = ((got - right).abs() / bound).where(is_promised & is_finite & judges_values, 0)
    shares = shares.nan_to_num(nan=torch.inf, posinf=torch.inf)
    is_lost = is_promised & ~is_finite
    is_large = right.isfinite() & (right.abs() >= overflows_at(case, piece.name))
    is_honest = is_lost & (is_large | piece.may_overflow)
    figures = [(shares > 1).sum(), is_lost.sum(), is_honest.sum(), shares.max()]
    wrong, lost, honest, share = torch.stack([own.double() for own in figures]).tolist()
    found.wrong += int(wrong)
    found.not_finite += int(lost - honest)
    found.overflowed += int(honest)
    if share > found.worst[0]:
        worst = torch.unravel_index(shares.argmax(), shares.shape)
        got_there, expected, allowed = (own[worst].item() for own in (got, right, bound))
        found.worst = share, f"got {got_there:.5g}, expected {expected:.5g} ± {allowed:.2g}"


def input_that_is_not_finite(call: Call) -> str | None:
    for name, tensor in call.read.inputs.items():
        ends = (tensor.max().clamp(min=0),) if name in call.read.masks else tensor.aminmax()
        if not torch.stack([*ends]).isfinite().all():
            return name
    return None
