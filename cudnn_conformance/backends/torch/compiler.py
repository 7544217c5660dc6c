"""`torch.compile`, with its default backend and mode."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from ..common import Unsupported

LACKS_A_TOOL = ("InvalidCxxCompiler", "TritonMissing", "GPUTooOldForTriton", "find C compiler")


def compiled(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Whole or not at all: after a break in the graph, the op might run uncompiled and pass."""
    return torch.compile(forward, fullgraph=True, dynamic=False)


def forget_earlier_cases() -> None:
    """Dynamo compiles one function only eight times."""
    torch.compiler.reset()
    # A graph on disk holds the attention kernel that was chosen for whichever cuDNN came first.
    import_module("torch._inductor.config").fx_graph_cache = False  # type: ignore[attr-defined]
    # A donated buffer can go backward only once, and a convolution has two such passes.
    import_module("torch._functorch.config").donated_buffer = False  # type: ignore[attr-defined]


@contextmanager
def refusals_as_unsupported() -> Iterator[None]:
    errors = import_module("torch._dynamo.exc")
    try:
        yield
    except errors.Unsupported as error:
        why = str(error).partition("\n")[0]
        raise Unsupported(f"torch.compile leaves it uncompiled: {why}") from None
    except errors.TorchDynamoException as error:
        words = f"{type(error).__name__}: {error}".partition("\n")[0]
        if any(text in words for text in LACKS_A_TOOL):
            raise Unsupported(f"torch.compile cannot work on this machine: {words}") from None
        raise
