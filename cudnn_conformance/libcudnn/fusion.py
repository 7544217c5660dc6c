"""A convolution with its residual, bias and relu, as the one graph that XLA and PyTorch build."""

from dataclasses import replace
from typing import Any

from .binding import USUAL_ALIGNMENT, Cudnn, TensorLayout
from .constants import DataType, NanPropagation, PointwiseMode
from .graph import TENSOR_IDS, Convolution, Node, convolution_node, graph_of, tensor_node

FIRST_VIRTUAL_ID = 100


def fused_graph(
    cudnn: Cudnn, convolution: Convolution, bias: TensorLayout, residual: bool, relu: bool
) -> Node:
    """cuDNN's precompiled engines take only this order, and want a bias even if it is zero."""

    def virtual(number: int, data_type: DataType) -> Node:
        layout = replace(convolution.y, data_type=data_type, alignment=USUAL_ALIGNMENT)
        return tensor_node(cudnn, layout, FIRST_VIRTUAL_ID + number, IS_VIRTUAL=True)

    addends = {"z": convolution.y, "b": bias} if residual else {"b": bias}
    steps: list[Node | None] = [tensor_node(cudnn, t, TENSOR_IDS[n]) for n, t in addends.items()]
    steps += [None] * relu
    tensors = [
        virtual(0, convolution.compute_type),
        *(virtual(number, convolution.scalar_type) for number in range(1, len(steps))),
        tensor_node(cudnn, convolution.y, TENSOR_IDS["y"]),
    ]
    operations = [convolution_node(cudnn, convolution, "fwd", tensors[0])]
    for addend, before, after in zip(steps, tensors, tensors[1:], strict=False):
        operations.append(pointwise_node(cudnn, convolution, before, addend, after))
    return graph_of(cudnn, operations)


def pointwise_node(
    cudnn: Cudnn, convolution: Convolution, before: Node, addend: Node | None, after: Node
) -> Node:
    """Without an addend it is the relu."""
    relu = {"MODE": PointwiseMode.RELU_FWD, "NAN_PROPAGATION": NanPropagation.PROPAGATE_NAN}
    kind: dict[str, Any] = {"MODE": PointwiseMode.ADD} if addend else relu
    second: dict[str, Any] = {"BDESC": addend} if addend else {}
    return Node.build(
        cudnn,
        "OPERATION_POINTWISE",
        PW_DESCRIPTOR=Node.build(cudnn, "POINTWISE", MATH_PREC=convolution.scalar_type, **kind),
        XDESC=before,
        YDESC=after,
        ALPHA1=convolution.scalar(1),
        ALPHA2=convolution.scalar(1),
        **second,
    )
