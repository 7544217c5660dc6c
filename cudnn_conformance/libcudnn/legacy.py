"""Convolutions through the legacy calls, which name an algorithm: run one, Get one, or Find one."""

import ctypes
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import partial
from typing import Any

from . import constants
from .binding import Cudnn, Descriptor, ints, one_and_zero
from .constants import ConvolutionMode, MathType, TensorFormat, logged_name
from .engine import Engine
from .graph import Convolution
from .status import CudnnError, Status

# Per pass: the word in its functions' names, its algorithms, and its two operands and result.
DIRECTIONS: dict[str, tuple[str, type[IntEnum], str]] = {
    "fwd": ("Forward", constants.ForwardAlgorithm, "xwy"),
    "dgrad": ("BackwardData", constants.DataGradientAlgorithm, "wyx"),
    "wgrad": ("BackwardFilter", constants.FilterGradientAlgorithm, "xyw"),
}
# What cuDNN documents of an algorithm, by the end of its name.
NOTES = {
    "FFT": ("FFT", "FFT_TILING"),
    "WINOGRAD": ("WINOGRAD", "WINOGRAD_NONFUSED"),
    "NONDETERMINISTIC": ("ALGO_0", "ALGO_3"),
}
MAX_ADVICE = 32


class Advice(ctypes.Structure):
    """`cudnnConvolution*AlgoPerf_t`, which is the same for all three passes."""

    _fields_ = (
        ("algo", ctypes.c_int),
        ("status", ctypes.c_int),
        ("time", ctypes.c_float),
        ("memory", ctypes.c_size_t),
        ("determinism", ctypes.c_int),
        ("mathType", ctypes.c_int),
        ("reserved", ctypes.c_int * 3),
    )


class LegacyPass:
    """These calls pad each axis after as much as before."""

    def __init__(
        self, cudnn: Cudnn, convolution: Convolution, operation: str, channels_last: bool
    ) -> None:
        self.cudnn, self.convolution, self.operation = cudnn, convolution, operation
        self.word, self.algorithms, self.roles = DIRECTIONS[operation]
        w, filters = convolution.w, Descriptor(cudnn, "Filter")
        order = TensorFormat.NHWC if channels_last else TensorFormat.NCHW
        shape = (len(w.dimensions), ints(w.dimensions))
        cudnn.call("cudnnSetFilterNdDescriptor", filters, w.data_type, order, *shape)
        x, y = convolution.x.descriptor(cudnn), convolution.y.descriptor(cudnn)
        self.descriptors = {"x": x, "w": filters, "y": y}

    def engine(self, algorithm: int, math: int, promised_workspace: int | None = None) -> Engine:
        name = logged_name(self.algorithms(algorithm))
        notes = tuple(note for note, endings in NOTES.items() if name.endswith(endings))
        return Engine(name, self.operation, (("MATH_TYPE", int(math)),), promised_workspace, notes)

    def geometry(self, math: int) -> Descriptor:
        convolution, descriptor = self.convolution, Descriptor(self.cudnn, "Convolution")
        axes = ([before for before, _ in convolution.pad], convolution.stride, convolution.dilation)
        self.cudnn.call(
            "cudnnSetConvolutionNdDescriptor",
            *(descriptor, len(convolution.stride), *map(ints, axes)),
            *(ConvolutionMode.CROSS_CORRELATION, convolution.compute_type),
        )
        groups = convolution.x.dimensions[1] // convolution.w.dimensions[1]
        self.cudnn.call("cudnnSetConvolutionGroupCount", descriptor, groups)
        self.cudnn.call("cudnnSetConvolutionMathType", descriptor, math)
        return descriptor

    def problem(self, geometry: Descriptor, addresses: Mapping[str, int] | None) -> list[Any]:
        """The arguments with which every query begins."""
        first, second, result = (
            [self.descriptors[role], *([addresses[role]] if addresses else [])]
            for role in self.roles
        )
        return [self.cudnn.handle, *first, *second, geometry, *result]

    def get(self, math: MathType, limit: int) -> Engine:
        function = f"cudnnGetConvolution{self.word}Algorithm_v7"
        advice = self.ask(function, self.problem(self.geometry(math), None))
        return self.first(function, [one for one in advice if one.memory <= limit], math)

    def find(
        self, math: MathType, addresses: Mapping[str, int], workspace: int, limit: int
    ) -> Engine:
        function = f"cudnnFindConvolution{self.word}AlgorithmEx"
        problem = self.problem(self.geometry(math), addresses)
        return self.first(function, self.ask(function, problem, workspace, limit), math)

    def ask(self, function: str, problem: list[Any], *workspace: int) -> list[Advice]:
        advice, count = (Advice * MAX_ADVICE)(), ctypes.c_int()
        self.cudnn.call(function, *problem, MAX_ADVICE, ctypes.byref(count), advice, *workspace)
        return [one for one in advice[: count.value] if one.status == Status.SUCCESS]

    def first(self, function: str, advice: list[Advice], math: MathType) -> Engine:
        if not advice:
            raise CudnnError(function, Status.NOT_SUPPORTED, "no algorithm takes this pass")
        # A caller who forbids TF32 keeps doing so, whatever math the advice names.
        advised = math if math is MathType.FMA_MATH else advice[0].mathType
        return self.engine(advice[0].algo, advised, advice[0].memory)


class LegacyPlan:
    def __init__(self, of: LegacyPass, engine: Engine) -> None:
        self.of, self.geometry = of, of.geometry(dict(engine.knobs)["MATH_TYPE"])
        self.algorithm = next(one for one in of.algorithms if logged_name(one) == engine.name)
        function = f"cudnnGetConvolution{of.word}WorkspaceSize"
        problem = of.problem(self.geometry, None)
        needed = of.cudnn.output(ctypes.c_size_t, function, *problem, self.algorithm)
        promised = engine.promised_workspace
        self.workspace_bytes: int = needed if promised is None else promised

    def launcher(self, addresses: Mapping[str, int], workspace: int | None) -> Callable[[], None]:
        handle, *operands, result, address = self.of.problem(self.geometry, addresses)
        one, zero = one_and_zero(self.of.convolution.is_double)
        return partial(
            self.of.cudnn.call,
            f"cudnnConvolution{self.of.word}",
            *(handle, one, *operands, self.algorithm),
            *(workspace, self.workspace_bytes, zero, result, address),
        )
