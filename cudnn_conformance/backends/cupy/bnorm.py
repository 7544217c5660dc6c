"""cuDNN's batch-norm calls."""

import ctypes
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...cases import Tensors, is_folded
from ...libcudnn import Engine, logged_name
from ...libcudnn.constants import BatchNormMode, BatchNormOps
from ...ops.bnorm.case import BNorm
from ..common import Passes, Repeatable, Unsupported
from ..direct import USUAL_MEMORY, Memory
from .library import call, cudnn, overwriting
from .memory import Arena
from .tensors import Tensor

PERSISTENT = BatchNormMode.SPATIAL_PERSISTENT
PERSISTENT_ALONE = (PERSISTENT, BatchNormOps.BN)
NO_TENSOR = (None, None)


def engines(case: BNorm, *_: object) -> list[Engine]:
    """The usual one first. Only training has a persistent mode."""
    modes = [BatchNormMode.SPATIAL, BatchNormMode.PER_ACTIVATION, *[PERSISTENT] * case.training]
    return [Engine(logged_name(mode), notes=("STRICT_NAN_PROP",)) for mode in modes]


def run(
    case: BNorm, inputs: Tensors, memory: Memory = USUAL_MEMORY, engine: Engine | None = None
) -> Passes:
    name = (engine or engines(case)[0]).name
    mode = next(mode for mode in BatchNormMode if logged_name(mode) == name)
    norm = Normalization(case, inputs, Arena(memory), mode)
    return Repeatable(norm.training if case.training else norm.inference, norm.arena.scratch_bytes)


class Normalization:
    def __init__(self, case: BNorm, inputs: Tensors, arena: Arena, mode: BatchNormMode) -> None:
        self.case, self.arena, self.mode, self.overwrite = case, arena, mode, overwriting(case)
        inputs = inputs | {
            "inverse_deviation": 1 / np.sqrt(inputs["running_var"] + case.eps),
            "zeros": np.zeros_like(inputs["bias"]),
            "new_mean": inputs["running_mean"],
            "new_var": inputs["running_var"],
        }
        if mode is BatchNormMode.PER_ACTIVATION:
            if is_folded(case):
                raise Unsupported("a huge case is not rearranged for the per-activation mode")
            # That mode averages over the batch alone, so each position becomes a sample.
            case = replace(case, layout="nchw")
            for name in ("x", "dy"):
                by_position = np.moveaxis(inputs[name], 1, -1)
                inputs[name] = by_position.reshape(-1, case.c, *[1] * case.rank)
        upload = partial(arena.upload, case, inputs)
        self.x, self.dy, self.scale, self.bias = upload("x", "dy", "scale", "bias")
        running = ("new_mean", "new_var") if case.training else ("running_mean", "running_var")
        self.mean, self.var = upload(*running)
        self.inverse_deviation, self.zeros = upload("inverse_deviation", "zeros")
        self.y, self.dx = (arena.output(name, like=self.x) for name in ("y", "dx"))
        self.sums = [arena.output(name, like=self.scale) for name in ("dscale", "dbias")]

    def shaped(self, results: Tensors) -> Tensors:
        if self.mode is BatchNormMode.PER_ACTIVATION:
            shape = (self.case.n, *self.case.size, self.case.c)
            for name in results.keys() & {"y", "dx"}:
                results[name] = np.moveaxis(results[name].reshape(shape), -1, 1)
        return results

    def training(self) -> Passes:
        saved = [self.arena.output(f"the saved {n}", self.scale) for n in ("mean", "deviation")]
        statistics = (self.case.momentum, self.mean, self.var, self.case.eps, *saved)
        rest = (*self.y.described, *self.scale.described, self.bias, *statistics)
        if self.mode is PERSISTENT:
            # Its fastest kernels are reached only through the calls that take a workspace.
            x, scale = self.x.descriptor, self.scale.descriptor
            reserve = self.space("TrainingExReserveSpace", "the reserve space", None, x)
            room = self.space(
                "ForwardTrainingExWorkspace", "the workspace", x, None, x, scale, None
            )
            call(
                "cudnnBatchNormalizationForwardTrainingEx",
                *(*PERSISTENT_ALONE, *self.overwrite, *self.x.described, *NO_TENSOR, *rest),
                *(None, *room, *reserve),
            )
        else:
            arguments = (self.mode, *self.overwrite, *self.x.described, *rest)
            call("cudnnBatchNormalizationForwardTraining", *arguments)
        yield self.arena.fetch(self.y, self.mean, self.var, then=self.shaped)

        if self.mode is PERSISTENT:
            room = self.space("BackwardExWorkspace", "the workspace", x, x, x, None, x, scale, None)
            call(
                "cudnnBatchNormalizationBackwardEx",
                *(*PERSISTENT_ALONE, *self.overwrite * 2, *self.x.described, *NO_TENSOR),
                *(*self.dy.described, *NO_TENSOR, *self.dx.described, *self.scale.described),
                *(self.bias, *self.sums, self.case.eps, *saved, None, *room, *reserve),
            )
        else:
            self.backward(self.dx, *saved)
        yield self.arena.fetch(self.dx, *self.sums, then=self.shaped)

    def space(self, query: str, name: str, *descriptors: Any) -> tuple[Any, int]:
        function = f"cudnnGetBatchNormalization{query}Size"
        arguments = (cudnn().handle, *PERSISTENT_ALONE, *descriptors)
        size = cudnn().output(ctypes.c_size_t, function, *arguments)
        return self.arena.workspace(size, name), size

    def inference(self) -> Passes:
        self.infer(self.x, self.y, self.bias, self.mean)
        yield self.arena.fetch(self.y, then=self.shaped)
        # cuDNN has no backward pass for inference. Training's gives dscale and dbias when handed
        # the running statistics, and dx is the forward pass of dy with nothing to shift by.
        self.backward(self.arena.output("training's dx", self.x), self.mean, self.inverse_deviation)
        self.infer(self.dy, self.dx, self.zeros, self.zeros)
        yield self.arena.fetch(self.dx, *self.sums, then=self.shaped)

    def infer(self, x: Tensor, y: Tensor, bias: Tensor, mean: Tensor) -> None:
        tensors = (*x.described, *y.described, *self.scale.described, bias, mean, self.var)
        arguments = (self.mode, *self.overwrite, *tensors, self.case.eps)
        call("cudnnBatchNormalizationForwardInference", *arguments)

    def backward(self, dx: Tensor, mean: Tensor, inverse_deviation: Tensor) -> None:
        call(
            "cudnnBatchNormalizationBackward",
            *(self.mode, *self.overwrite * 2, *self.x.described, *self.dy.described, *dx.described),
            *(*self.scale.described, *self.sums, self.case.eps, mean, inverse_deviation),
        )
