"""NVIDIA's Python frontend, on this process's cuDNN. Only attention's graphs need it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from ...cases import Shape
from ...libcudnn import Engine, discovery
from ...libcudnn.binding import DATA_TYPES
from ..common import Unsupported
from .library import cudnn

MODES = ("A", "B", "FALLBACK")


@cache
def frontend() -> Any:
    if not find_spec("cudnn"):
        raise ImportError("attention through cupy needs: pip install nvidia-cudnn-frontend==1.27.0")
    # It opens the library by a search of its own, in which this variable comes first.
    with patch.dict(os.environ, LD_LIBRARY_PATH=str(Path(discovery.path_of(cudnn())).parent)):
        module = import_module("cudnn")
    if (found := module.backend_version_string()) != cudnn().version:
        raise ImportError(f"NVIDIA's frontend took cuDNN {found}, and not {cudnn().version}")
    return module


@contextmanager
def refusals_as_unsupported() -> Iterator[None]:
    try:
        yield
    except frontend().cudnnGraphNotSupportedError as error:
        raise Unsupported(f"cuDNN's frontend: {' '.join(str(error).split())}") from None


class Port(NamedTuple):
    dtype: str  # NumPy's name
    shape: Shape
    strides: Shape


class Graph:
    """Its tensors go by our names."""

    def __init__(self, ports: Mapping[str, Port]) -> None:
        single = frontend().data_type.FLOAT
        self.ports, self.tensors = ports, dict[str, Any]()
        self.graph = frontend().pygraph(
            io_data_type=type_named(ports["q"].dtype),
            intermediate_data_type=single,
            compute_data_type=single,
            handle=cudnn().handle,
        )

    def tensor(self, name: str) -> Any:
        dtype, shape, strides = self.ports[name]
        self.tensors[name] = self.graph.tensor([*shape], [*strides], type_named(dtype), name=name)
        return self.tensors[name]

    def output(self, name: str, tensor: Any) -> None:
        dtype, shape, strides = self.ports[name]
        tensor.set_output(True).set_dim([*shape]).set_stride([*strides])
        self.tensors[name] = tensor.set_data_type(type_named(dtype))

    def plans(self, operation: str, **own_knobs: int) -> dict[Engine, "Plan"]:
        """What cuDNN's heuristics offer, best first."""
        with refusals_as_unsupported():
            self.graph.validate()
            self.graph.build_operation_graph()
            self.graph.create_execution_plans([getattr(frontend().heur_mode, m) for m in MODES])
        found: dict[Engine, Plan] = {}
        for index in range(self.graph.get_execution_plan_count()):
            number, knobs = self.graph.get_engine_and_knobs_at_index(index)
            named = {knob.name: value for knob, value in knobs.items()} | own_knobs
            facts: Any = {"ranks": {"FRONTEND": len(found) + 1}, "is_precompiled": False}
            engine = Engine(number, operation, tuple(sorted(named.items())), **facts)
            found.setdefault(engine, Plan(self, index))
        return found


class Plan:
    def __init__(self, graph: Graph, index: int) -> None:
        self.graph, self.tensors, self.index = graph.graph, graph.tensors, index
        self.workspace: int | None = None

    def workspace_bytes(self) -> int:
        """Compiles it, the first time."""
        if self.workspace is None:
            with refusals_as_unsupported():
                self.graph.build_plan_at_index(self.index)
            self.workspace = self.graph.get_workspace_size_plan_at_index(self.index)
        return self.workspace

    def launch(self, addresses: Mapping[str, int], workspace: int) -> None:
        pack = {tensor: addresses[name] for name, tensor in self.tensors.items()}
        self.graph.execute_plan_at_index(pack, workspace, self.index, handle=cudnn().handle)


def type_named(name: str) -> Any:
    return getattr(frontend().data_type, DATA_TYPES[name].name if "float" in name else name.upper())
