"""A cuDNN that convolves with the reference, on host memory, for the real direct backend to call.

Every pass has the engines below, and the legacy algorithms numbered 0 and 1. STANDIN_FAULTS maps an
engine, as in `dgrad:7`, `fwd:algorithm 1` or `fwd:mode B`, to its fault.
"""

import ctypes
import itertools
import os
import threading
import time
from functools import partial

import numpy as np

from cudnn_conformance.cases import precision
from cudnn_conformance.libcudnn.binding import DATA_TYPES, Cudnn, TensorLayout
from cudnn_conformance.libcudnn.constants import Attribute as A
from cudnn_conformance.libcudnn.constants import (
    DescriptorType,
    HeuristicMode,
    KnobType,
    PointwiseMode,
)
from cudnn_conformance.libcudnn.constants import NumericalNote as Note
from cudnn_conformance.libcudnn.signatures import SIGNATURES
from cudnn_conformance.libcudnn.status import CudnnError, Status
from reference.conv import conv
from tests.standins.backend import FAULTS, LOGGED_CALL, first_time, library
from tests.standins.streams import current, enqueue

# Number: numerical notes, bytes of workspace, milliseconds.
ENGINES = {
    0: ([Note.STRICT_NAN_PROP], 0, 4),
    5: ([], 2**17, 3),
    7: ([], 256, 2),
    9: ([Note.TENSOR_CORE], 0, 5),
    70: ([], 64, 6),
}
COMPILED = 70
# Each offer is an engine and its tile size.
OFFERS = {
    HeuristicMode.A: [(5, 1), (7, 1), (7, 2), (9, 1)],
    HeuristicMode.B: [(7, 2), (5, 1)],
    HeuristicMode.FALLBACK: [(0, 0), (COMPILED, 3)],
}
ALGORITHMS = {0: (0, 8), 1: (512, 2)}  # bytes of workspace, milliseconds
PASSES = {"Forward": "fwd", "BackwardData": "dgrad", "BackwardFilter": "wgrad"}
ROLES = {"fwd": "xwy", "fused": "xwy", "dgrad": "wyx", "wgrad": "xyw"}
GRAPH_PASSES = {"FORWARD": "fwd", "BACKWARD_DATA": "dgrad", "BACKWARD_FILTER": "wgrad"}
launches, scratch = itertools.count(), {}
FLOATS = {
    DATA_TYPES[kind.name]: kind for kind in (own.storage for own in precision.PRECISIONS.values())
}


def refuse(status=Status.NOT_SUPPORTED):
    raise CudnnError("the stand-in", status, "")


class Standin(Cudnn):
    version, stream, milliseconds = "9.19.0", None, 0
    handle = property(lambda self: threading.get_native_id() + 2**40)

    def __init__(self):
        self.library, self.objects, self.numbers = self, {}, itertools.count(1)

    def __getattr__(self, name):
        assert "Destroy" in name, name
        return lambda address: None

    def call(self, function, *arguments):
        for kind, argument in zip(SIGNATURES[function], arguments, strict=True):
            kind.from_param(argument)
        if function == "cudnnSetCallback":
            return library.call(function, *arguments)
        arguments = [self.resolved(argument) for argument in arguments]
        if "Create" in function:
            arguments[-1].value = number = next(self.numbers)
            self.objects[number] = {"kind": arguments[0]}
            return None
        for word, name in PASSES.items():
            if word in function and "Convolution" in function:
                function, arguments = function.replace(word, ""), [name, *arguments[1:]]
        return vars(Standin).get(function, lambda *_: refuse())(self, *arguments)

    def resolved(self, argument):
        if type(argument).__name__ in ("Descriptor", "Node"):
            return self.objects[argument._as_parameter_.value]
        return getattr(argument, "_obj", argument)

    def cudnnGetStream(self, handle, stream):
        stream.value = self.stream

    def cudnnSetStream(self, handle, stream):
        self.stream = stream

    def cudnnPoolingForward(self, *_):
        self.stream = 99 if FAULTS.get("pooling") == "keeps a stream" else None
        refuse()

    def cudnnSetPoolingNdDescriptor(self, *_):
        pass

    def cudnnBackendSetAttribute(self, node, attribute, kind, count, values):
        is_node = kind.name == "BACKEND_DESCRIPTOR"
        node[attribute] = [self.objects[value] if is_node else value for value in values]

    def cudnnBackendFinalize(self, node):
        if node["kind"] == DescriptorType.EXECUTION_PLAN_DESCRIPTOR:
            node |= node[A.EXECUTION_PLAN_ENGINE_CONFIG][0] | {"kind": node["kind"]}
            fault = FAULTS.get(f"{node['pass']}:{node['engine']}")
            if fault == "decline":
                refuse()
            node["workspace"] = ENGINES[node["engine"]][1]
            if fault == "greedy":
                node["workspace"] = 2**40
            if fault == "large":
                node["workspace"] = 2**30 + 1  # it fits, and leaves the others too little
            if fault == "hungry" or (fault == "hungry once" and first_time("hungry")):
                node["workspace"] = 2**31  # more than is free, and less than the card has

    def cudnnBackendGetAttribute(self, node, attribute, kind, room, count, out):
        values = self.attribute(node, attribute)
        count.value = (
            min(len(values), room) if attribute == A.ENGINECFG_KNOB_CHOICES else len(values)
        )
        for index, value in enumerate(values[:room]):
            if isinstance(value, dict):
                self.objects[out[index]] |= value
            else:
                out[index] = value

    def attribute(self, node, attribute):
        if attribute == A.ENGINEHEUR_RESULTS:
            operation, *steps = node[A.ENGINEHEUR_OPERATION_GRAPH][0][A.OPERATIONGRAPH_OPS]
            name = next(p for word, p in GRAPH_PASSES.items() if word in operation["kind"].name)
            graph = {"operation": operation, "steps": steps, "pass": "fused" if steps else name}
            mode = HeuristicMode(node[A.ENGINEHEUR_MODE][0])
            spoil(FAULTS.get(f"{graph['pass']}:mode {mode.name}"), None, None, None)
            return [graph | {"engine": engine, "tile": tile} for engine, tile in OFFERS[mode]]
        own = {key: node[key] for key in ("engine", "tile")}
        return {
            A.ENGINECFG_ENGINE: [own],
            A.ENGINECFG_KNOB_CHOICES: [own] * bool(node["tile"]),
            A.KNOB_CHOICE_KNOB_TYPE: [FAULTS.get("knob", KnobType.TILE_SIZE)],
            A.KNOB_CHOICE_KNOB_VALUE: [node["tile"]],
            A.ENGINE_GLOBAL_INDEX: [node["engine"]],
            A.ENGINE_NUMERICAL_NOTE: ENGINES[node["engine"]][0],
            A.ENGINE_BEHAVIOR_NOTE: [0] * (node["engine"] == COMPILED),
            A.EXECUTION_PLAN_WORKSPACE_SIZE: [node.get("workspace")],
        }[attribute]

    def cudnnBackendExecute(self, handle, plan, pack):
        pointers = dict(
            zip(pack[A.VARIANT_PACK_UNIQUE_IDS], pack[A.VARIANT_PACK_DATA_POINTERS], strict=True)
        )
        parts = parts_of(plan["operation"])
        nodes = {role: parts.get(role.upper()) or parts[f"D{role.upper()}"] for role in "xwy"}
        modes, tensors = [], {}
        for step in map(parts_of, plan["steps"]):
            assert step["XDESC"] is nodes["y"]
            assert nodes["y"][A.TENSOR_IS_VIRTUAL] == [True]
            modes.append(PointwiseMode(step["DESCRIPTOR"][A.POINTWISE_MODE][0]).name)
            nodes["y"] = step["YDESC"]
            nodes |= {f"addend{len(modes)}": step["BDESC"]} if "BDESC" in step else {}
        for role, node in nodes.items():
            address = pointers[node[A.TENSOR_UNIQUE_ID][0]]
            assert address % node[A.TENSOR_BYTE_ALIGNMENT][0] == 0
            layout = (
                node[A.TENSOR_DATA_TYPE][0],
                node[A.TENSOR_DIMENSIONS],
                node[A.TENSOR_STRIDES],
            )
            tensors[role] = Tensor(TensorLayout(*layout), address)
        shape = parts["DESC"]
        sides = (shape[A.CONVOLUTION_PRE_PADDINGS], shape[A.CONVOLUTION_POST_PADDINGS])
        geometry = {
            "pad": list(zip(*sides, strict=True)),
            "stride": shape[A.CONVOLUTION_FILTER_STRIDES],
            "dilation": shape[A.CONVOLUTION_DILATIONS],
        }
        workspace = (pack[A.VARIANT_PACK_WORKSPACE][0], plan["workspace"])
        self.milliseconds += ENGINES[plan["engine"]][2]
        convolve(plan["pass"], plan["engine"], tensors, geometry, workspace, modes)

    def cudnnSetTensorNdDescriptor(self, tensor, data_type, rank, dimensions, strides):
        tensor["layout"] = TensorLayout(data_type, dimensions[:], strides[:])

    def cudnnSetFilterNdDescriptor(self, tensor, data_type, order, rank, dimensions):
        k, c, *taps = dimensions
        packed = (
            np.moveaxis(np.empty((k, *taps, c), "u1"), -1, 1)
            if order
            else np.empty((k, c, *taps), "u1")
        )
        tensor["layout"] = TensorLayout(data_type, packed.shape, packed.strides)

    def cudnnSetConvolutionNdDescriptor(self, shape, rank, pad, stride, dilation, *_):
        shape["geometry"] = {
            "pad": [(p, p) for p in pad],
            "stride": stride[:],
            "dilation": dilation[:],
        }

    def cudnnSetConvolutionGroupCount(self, *_):
        pass

    cudnnSetConvolutionMathType = cudnnSetConvolutionGroupCount

    def cudnnGetConvolutionWorkspaceSize(self, name, a, b, shape, result, algorithm, size):
        size.value = (ALGORITHMS.get(algorithm) or refuse())[0]

    def cudnnGetConvolutionAlgorithm_v7(self, name, a, b, shape, result, room, count, advice):
        count.value, advice[0].status = 2, Status.NOT_SUPPORTED

    def cudnnFindConvolutionAlgorithmEx(self, name, *arguments):
        count, advice, workspace, size = arguments[-4:]
        fault = FAULTS.get(f"{name}:find")
        count.value, advice[0].algo = 1, 1
        advice[0].memory = {"understate": 16, "exceed": size + 1}.get(fault, ALGORITHMS[1][0])
        if fault == "overrun":
            ctypes.memset(workspace + size, 0, 4)

    def cudnnConvolution(self, name, one, a, at_a, b, at_b, shape, algorithm, *rest):
        workspace, size, _, result, at_result = rest
        needed, milliseconds = ALGORITHMS[algorithm]
        if size < needed:
            refuse()
        given = zip(ROLES[name], (a, b, result), (at_a, at_b, at_result), strict=True)
        tensors = {role: Tensor(tensor["layout"], address) for role, tensor, address in given}
        self.milliseconds += milliseconds
        convolve(name, f"algorithm {algorithm:d}", tensors, shape["geometry"], (workspace, needed))


class Tensor:
    def __init__(self, layout, address):
        self.kind, self.address, self.layout = FLOATS[layout.data_type], address, layout
        self.width = self.kind.itemsize
        self.span = 1 + np.dot(np.subtract(layout.dimensions, 1), layout.strides)
        strides = np.multiply(layout.strides, self.width)
        self.bits = np.lib.stride_tricks.as_strided(self.at(0), layout.dimensions, strides)

    def at(self, index):
        raw = (ctypes.c_char * self.width).from_address(self.address + int(index) * self.width)
        return np.frombuffer(raw, f"u{self.width}")

    def read(self):
        return self.kind.from_bits(self.bits).astype(np.float64)


def parts_of(operation):
    return {a.name.rpartition("_")[2]: v[0] for a, v in operation.items() if a != "kind"}


def convolve(name, engine, tensors, geometry, workspace, modes=()):
    library.log(3, LOGGED_CALL + "".join(f" mode: val=CUDNN_POINTWISE_{m};\n" for m in modes))
    work = partial(compute, name, engine, tensors, geometry, workspace, modes)
    result = tensors[ROLES[name][2]].bits
    match FAULTS.get(f"{name}:{engine}"):
        case "keeps a global scratch":  # one for each shape, and so for each plan
            save = lambda: scratch.update({result.shape: result.copy()})  # noqa: E731
            enqueue(lambda: (work(), save()), lambda: np.copyto(result, scratch[result.shape]))
        case "replays its latest launch" if current().queue is None:
            work()
            scratch[result.shape] = result.copy()
        case "replays its latest launch":
            enqueue(lambda: np.copyto(result, scratch[result.shape]))
        case "reads its inputs at the launch":
            work()
            enqueue(partial(np.copyto, result, result.copy()))
        case _:
            enqueue(work)


def compute(name, engine, tensors, geometry, workspace, modes):
    operand, _, result = (tensors[role] for role in ROLES[name])
    values = {role: tensor.read() for role, tensor in tensors.items()}
    values[ROLES[name][2]][...] = 0
    groups = values["x"].shape[1] // values["w"].shape[1]
    with np.errstate(all="ignore"):
        answers = conv(values["x"], values["w"], values["y"], **geometry, groups=groups)
        answer = answers[{"dgrad": "dx", "wgrad": "dw"}.get(name, "y")]
        for number, mode in enumerate(modes, 1):
            answer = answer + values[f"addend{number}"] if mode == "ADD" else np.maximum(answer, 0)
        answer = answer.clip(-128, 127) if result.kind is precision.INT8 else answer
        before = result.bits.copy()
        fault = FAULTS.get(f"{name}:{engine}")
        match fault:
            case ["when", condition, actual]:
                fault = actual if eval(condition, {**tensors, "first_time": first_time}) else None
            case ["first time", actual]:
                fault = actual if first_time(f"{name}-{engine}") else None
        answer = spoil(fault, answer, operand, workspace)
        result.bits[...] = result.kind.to_bits(result.kind.rounded(answer))
    trespass(fault, operand, result, before, workspace)


def spoil(fault, answer, operand, workspace):
    match fault:
        case "wrong":
            answer.flat[-1] += 1
        case "reads beside":
            answer.flat[0] += 0 * operand.kind.from_bits(operand.at(operand.span))[0]
        case "reads workspace":
            answer.flat[0] += ctypes.string_at(workspace[0], 1)[0]
        case "drops nan":
            answer = np.nan_to_num(answer, posinf=np.inf, neginf=-np.inf)
        case "spreads nan":
            answer = answer + 0 * answer.sum()
        case "jitter":
            answer = answer * (1 + 2**-22 * (next(launches) // 2 % 2) * (answer % 1).any())
        case "raise":
            refuse(Status.EXECUTION_FAILED)
        case "allocation fails":
            refuse(Status.INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        case ["says", message]:
            print(f"stderr has {message}", flush=True)
            raise CudnnError("the stand-in", Status.EXECUTION_FAILED, message)
        case "abort":
            os.abort()
        case "hang":
            time.sleep(600)
    return answer


def trespass(fault, operand, result, before, workspace):
    match fault:
        case "writes after":
            result.at(result.span + 1)[0] = 0
        case "writes before":
            result.at(-1)[0] = 0
        case "writes in a gap":
            result.at(result.layout.dimensions[-1])[0] = 0
        case "overruns workspace":
            ctypes.memset(sum(workspace), 0, 8)
        case "changes input":
            operand.at(0)[0] ^= 1
        case "leaves a row":
            result.bits[0, 0, 0] = before[0, 0, 0]
