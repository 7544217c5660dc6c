"""Putting a wrapper in the place of each kernel."""

import pkgutil
import re
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from . import ops
from .calls import Call
from .kernels import Kernel
from .saving import first_line
from .watcher import Watcher, hidden_from_the_compiler

CUDNN_ERROR = re.compile(r"(?i)cudnn|CUDA error|unable to find an engine")
REGISTERED: list[Any] = []  # a library that is freed takes its kernels along


def wrapper_of(kernel: Kernel, watcher: Watcher) -> Callable[..., Any]:
    name, _, overload = kernel.operator.partition(".")
    operator = getattr(getattr(torch.ops.aten, name), overload or "default")
    launch, schema = torch.library.get_kernel(operator, kernel.device).call_boxed, operator._schema
    names, is_cuda = [own.name for own in schema.arguments], kernel.device == "CUDA"

    def call_of(keys: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Call:
        arguments = dict(zip(names, given, strict=False)) | named
        return Call(kernel, partial(launch, keys), schema, arguments)

    @hidden_from_the_compiler
    def wrapper(keys: Any, *given: Any, **named: Any) -> Any:
        try:
            outputs = launch(keys, *given, **named)
        except RuntimeError as error:
            if CUDNN_ERROR.search(str(error)) and "out of memory" not in str(error):
                watcher.note_error(call_of(keys, given, named), error)
            raise
        with watcher.lock:
            try:
                if is_cuda and torch._C._cuda_isCurrentStreamCapturing():
                    watcher.note_unwatched("they were captured in a CUDA graph")
                elif torch._C._is_tracing():
                    watcher.note_unwatched("they were being traced")
                else:
                    make_call = partial(call_of, keys, given, named)
                    watcher.follow(kernel, given, named, outputs, make_call)
            except Exception as error:  # the program goes on as it would have
                watcher.note_unwatched(f"{kernel.operator}: {first_line(error)}")
        return outputs

    return wrapper


def install(settings: dict[str, Any], references: str) -> None:
    watcher = Watcher(settings, references)
    device = "CUDA" if settings["has_gpu"] and torch.version.cuda else "CPU"
    modules = (f"{ops.__name__}.{own.name}" for own in pkgutil.iter_modules(ops.__path__))
    kernels = [kernel for name in modules for kernel in import_module(name).KERNELS]
    wrappers = {own.operator: wrapper_of(own, watcher) for own in kernels if own.device == device}
    REGISTERED.append(library := torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings(action="ignore"):  # that kernels are overridden
        for operator, wrapper in wrappers.items():
            library.impl(operator, wrapper, device, with_keyset=True)
    Path(settings["tallies"], device).touch()
