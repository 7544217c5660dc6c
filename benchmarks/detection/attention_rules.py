"""The rules by which NVIDIA's frontend and FlashAttention test attention."""

import math

import numpy as np
import torch

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.attention.case import Attention

from .rules import is_close

FRONTEND, FLASH = ATTENTION_PEERS = ("NVIDIA's frontend", "FlashAttention")


class AttentionRules:
    """For one fill of normal values, with the reference's answers."""

    def __init__(self, case: Attention, inputs: Tensors, answers: Tensors) -> None:
        self.case, self.answers = case, answers
        plain = step_by_step(case, inputs)
        self.plain_error = {name: abs(plain[name] - answers[name]).max() for name in plain}

    def objecting(self, results: Tensors) -> set[str]:
        found = set()
        for name in results.keys() & self.plain_error.keys():
            actual, right = results[name].astype(np.float64), self.answers[name]
            is_coarse = self.case.dtype == "bf16" and name in ("dk", "dv")
            if not is_close(actual, right, 0.02, 0.07 if is_coarse else 0.02):
                found.add(FRONTEND)
            if not is_close(actual, right, 0, (2 if name == "y" else 3) * self.plain_error[name]):
                found.add(FLASH)
        return found


def step_by_step(case: Attention, inputs: Tensors) -> Tensors:
    """Plain PyTorch, which rounds every step to the case's type."""
    dtype = getattr(torch, case.precision.storage.name)
    t = {name: torch.tensor(array).to(dtype) for name, array in inputs.items()}
    sources = {f"d{name}": t[name].requires_grad_() for name in case.gradient_passes["bwd"]}

    def product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return (left.float() @ right.float()).to(dtype)

    k, v = (t[name].repeat_interleave(case.group, 1) for name in "kv")
    (first, end), keys = case.key_range, np.arange(case.kv)
    allowed = torch.tensor((first <= keys) & (keys < end) & inputs.get("mask", True))
    logits = product(t["q"] * case.factor, k.mT) + t.get("bias", 0)
    weights = logits.where(allowed, -math.inf).softmax(-1) * t.get("keep", 1) / (1 - case.dropout)
    y = product(weights, v) * torch.tensor(case.is_live)
    gradients = torch.autograd.grad(y, [*sources.values()], t["dy"])
    results = {"y": y, **dict(zip(sources, gradients, strict=True))}
    return {name: result.detach().double().numpy() for name, result in results.items()}
