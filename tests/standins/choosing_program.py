"""Compiles an op that chooses its kernel by cuDNN's version, as PyTorch's attention does."""

import torch

from cudnn_conformance.backends.torch.compiler import compiled, forget_earlier_cases


def choose(x):
    return x @ x if version == "new" else torch.addmm(x, x, x)


library = torch.library.Library("standin", "DEF")
library.define("choose(Tensor x) -> Tensor")
library.impl("choose", choose, "CompositeImplicitAutograd")

for version in ("old", "new"):
    forget_earlier_cases()
    forward = compiled(lambda x: torch.ops.standin.choose.default(x))
    print(version, forward(torch.ones(8, 8))[0, 0].item())
