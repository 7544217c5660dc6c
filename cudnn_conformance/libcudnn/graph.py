"""Convolutions through the graph API: describe a pass, build a plan, run it."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .binding import Cudnn, Descriptor, TensorLayout
from .constants import (
    Attribute,
    AttributeType,
    ConvolutionMode,
    DataType,
    DescriptorType,
    HeuristicMode,
    NanPropagation,
    PointwiseMode,
)

TENSOR_IDS = {"x": 1, "w": 2, "y": 3, "b": 4, "z": 5}
# Per pass: its descriptor, its attributes' prefix, and their names for x, w and y.
OPERATIONS = {
    "fwd": ("FORWARD", "FORWARD", ("X", "W", "Y")),
    "dgrad": ("BACKWARD_DATA", "BWD_DATA", ("DX", "W", "DY")),
    "wgrad": ("BACKWARD_FILTER", "BWD_FILTER", ("X", "DW", "DY")),
}


@dataclass(frozen=True)
class Convolution:
    """cuDNN infers the groups from the channels of x and w."""

    x: TensorLayout
    w: TensorLayout
    y: TensorLayout
    stride: Sequence[int]
    pad: Sequence[tuple[int, int]]
    dilation: Sequence[int]

    @property
    def is_double(self) -> bool:
        return self.x.data_type == DataType.DOUBLE

    @property
    def compute_type(self) -> DataType:
        return DataType.INT32 if self.x.data_type == DataType.INT8 else self.scalar_type

    @property
    def scalar_type(self) -> DataType:
        return DataType.DOUBLE if self.is_double else DataType.FLOAT

    def scalar(self, value: float) -> ctypes.c_double | ctypes.c_float:
        return ctypes.c_double(value) if self.is_double else ctypes.c_float(value)


class Node(Descriptor):
    """A descriptor of the graph API."""

    def __init__(self, cudnn: Cudnn, kind: DescriptorType) -> None:
        super().__init__(cudnn, "Backend", kind)
        self.attributes: dict[str, Any] = {}

    @staticmethod
    def function(verb: str, kind: str) -> str:
        return f"cudnn{kind}{verb}Descriptor"

    @classmethod
    def build(cls, cudnn: Cudnn, kind: str, prefix: str = "", **attributes: Any) -> "Node":
        """Set the attributes `CUDNN_ATTR_<prefix>_<name>`, and finalize. Most begin as its kind."""
        node = cls(cudnn, DescriptorType[f"{kind}_DESCRIPTOR"])
        node.attributes = attributes  # cuDNN may point into the nodes among them
        for name, value in attributes.items():
            values = value if isinstance(value, Sequence) else [value]
            attribute_type, array = encoded(name, values)
            attribute = Attribute[f"{prefix or kind}_{name}"]
            cudnn.call(
                "cudnnBackendSetAttribute", node, attribute, attribute_type, len(values), array
            )
        cudnn.call("cudnnBackendFinalize", node)
        return node

    def read(self, attribute: Attribute, kind: AttributeType, array: Any = None) -> int:
        """Fill `array`, and return how many values the attribute has."""
        count = ctypes.c_int64()
        room = len(array) if array else 0
        self.cudnn.call(
            "cudnnBackendGetAttribute", self, attribute, kind, room, ctypes.byref(count), array
        )
        return count.value

    def integer(self, attribute: Attribute) -> int:
        value = (ctypes.c_int64 * 1)()
        self.read(attribute, AttributeType.INT64, value)
        return value[0]

    def enums(self, attribute: Attribute, kind: AttributeType, most: int) -> list[int]:
        values = (ctypes.c_int * most)()
        return values[: self.read(attribute, kind, values)]

    def nodes(self, attribute: Attribute, kind: DescriptorType, count: int) -> list["Node"]:
        nodes = [Node(self.cudnn, kind) for _ in range(count)]
        return nodes[: self.read(attribute, *encoded(attribute.name, nodes))] if nodes else []


# By the type of a value: cuDNN's name for it, and its type in C. Any other is an integer.
ENCODINGS: dict[type, tuple[AttributeType, Any]] = {
    Node: (AttributeType.BACKEND_DESCRIPTOR, ctypes.c_void_p),
    ctypes.c_void_p: (AttributeType.VOID_PTR, ctypes.c_void_p),
    ctypes.c_float: (AttributeType.FLOAT, ctypes.c_float),
    ctypes.c_double: (AttributeType.DOUBLE, ctypes.c_double),
    DataType: (AttributeType.DATA_TYPE, ctypes.c_int),
    ConvolutionMode: (AttributeType.CONVOLUTION_MODE, ctypes.c_int),
    HeuristicMode: (AttributeType.HEUR_MODE, ctypes.c_int),
    PointwiseMode: (AttributeType.POINTWISE_MODE, ctypes.c_int),
    NanPropagation: (AttributeType.NAN_PROPOGATION, ctypes.c_int),
    bool: (AttributeType.BOOLEAN, ctypes.c_bool),
}


def encoded(name: str, values: Sequence[Any]) -> tuple[AttributeType, Any]:
    attribute_type, kind = ENCODINGS.get(type(values[0]), (AttributeType.INT64, ctypes.c_int64))
    if isinstance(values[0], Node):
        values = [node._as_parameter_ for node in values]
    array = (kind * len(values))(*values)
    return AttributeType.HANDLE if name == "HANDLE" else attribute_type, array


def operation_graph(cudnn: Cudnn, convolution: Convolution, operation: str) -> Node:
    y = tensor_node(cudnn, convolution.y, TENSOR_IDS["y"])
    return graph_of(cudnn, [convolution_node(cudnn, convolution, operation, y)])


def graph_of(cudnn: Cudnn, operations: Sequence[Node]) -> Node:
    return Node.build(cudnn, "OPERATIONGRAPH", OPS=operations, HANDLE=ctypes.c_void_p(cudnn.handle))


def convolution_node(cudnn: Cudnn, convolution: Convolution, operation: str, y: Node) -> Node:
    kind, prefix, tensor_names = OPERATIONS[operation]
    x, w = (tensor_node(cudnn, getattr(convolution, role), TENSOR_IDS[role]) for role in "xw")
    geometry = Node.build(
        cudnn,
        "CONVOLUTION",
        COMP_TYPE=convolution.compute_type,
        CONV_MODE=ConvolutionMode.CROSS_CORRELATION,
        SPATIAL_DIMS=len(convolution.stride),
        FILTER_STRIDES=convolution.stride,
        PRE_PADDINGS=[before for before, _ in convolution.pad],
        POST_PADDINGS=[after for _, after in convolution.pad],
        DILATIONS=convolution.dilation,
    )
    return Node.build(
        cudnn,
        f"OPERATION_CONVOLUTION_{kind}",
        f"OPERATION_CONVOLUTION_{prefix}",
        CONV_DESC=geometry,
        ALPHA=convolution.scalar(1),
        BETA=convolution.scalar(0),
        **dict(zip(tensor_names, (x, w, y), strict=True)),
    )


def tensor_node(cudnn: Cudnn, layout: TensorLayout, unique_id: int, **more: Any) -> Node:
    return Node.build(
        cudnn,
        "TENSOR",
        DATA_TYPE=layout.data_type,
        DIMENSIONS=layout.dimensions,
        STRIDES=layout.strides,
        UNIQUE_ID=unique_id,
        BYTE_ALIGNMENT=layout.alignment,
        **more,
    )


class Plan:
    def __init__(self, graph: Node, configuration: Node) -> None:
        self.graph, self.cudnn = graph, graph.cudnn
        self.node = Node.build(
            self.cudnn,
            "EXECUTION_PLAN",
            HANDLE=ctypes.c_void_p(self.cudnn.handle),
            ENGINE_CONFIG=configuration,
        )
        self.workspace_bytes = self.node.integer(Attribute.EXECUTION_PLAN_WORKSPACE_SIZE)

    def launcher(self, addresses: Mapping[str, int], workspace: int | None) -> Callable[[], None]:
        pack = Node.build(
            self.cudnn,
            "VARIANT_PACK",
            UNIQUE_IDS=[TENSOR_IDS[role] for role in addresses],
            DATA_POINTERS=[ctypes.c_void_p(address) for address in addresses.values()],
            WORKSPACE=ctypes.c_void_p(workspace),
        )
        return partial(self.cudnn.call, "cudnnBackendExecute", self.cudnn.handle, self.node, pack)
