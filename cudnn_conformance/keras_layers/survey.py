"""Finding the recurrent layers in a model's config, and the mask that reaches each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import Any

from .archive import children
from .criteria import CUDNN_LAYERS, OTHER_LAYERS, Config, Mask
from .masks import Masked, mask_after, strongest

Layer = dict[str, Any]  # as Keras serializes one: its class and its config
Masks = tuple[Masked, ...]  # one for each tensor
Names = tuple[str, ...]  # from the outermost model inwards
TensorId = tuple[str, int, int]  # a layer's name, which of its calls, which output

UNMASKED = (Masked(),)
OP_MODULES = ("keras.ops", "keras.src.ops")


@dataclass(frozen=True)
class Recurrent:
    name: str
    kind: str
    config: Config
    masked: Masked
    fused: bool = False  # with the other half of a Bidirectional, into one call of cuDNN


@dataclass
class Survey:
    recurrent: dict[Names, Recurrent] = field(default_factory=dict)
    subclassed: dict[Names, str] = field(default_factory=dict)  # with the name of each class
    # A shared model is walked once for each set of masks, not for each call.
    outputs: dict[tuple[Names, Masks], Masks] = field(default_factory=dict)

    def visit(self, layer: Layer, names: Names, inputs: Masks) -> Masks:
        if (names, inputs) not in self.outputs:
            self.outputs[names, inputs] = self.walk(layer, names, inputs) or UNMASKED
        return self.outputs[names, inputs]

    def walk(self, layer: Layer, names: Names, inputs: Masks) -> Masks:
        kind, config = layer["class_name"], layer["config"]
        if "input_layers" in config:
            return self.walk_graph(config, names, inputs)
        if kind == "Sequential":
            for inner in config["layers"]:
                if inner["class_name"] != "InputLayer":
                    inputs = self.visit(inner, (*names, name_of(inner)), inputs)
            return inputs
        if not is_from_keras(layer):
            self.subclassed[names] = kind
            inputs = (strongest(inputs).in_doubt(),)
            self.walk_wrapped(config, names, inputs)
            return inputs
        if layer["module"].startswith(OP_MODULES):  # some share a name with a layer
            return UNMASKED
        if kind in (*CUDNN_LAYERS, *OTHER_LAYERS):
            earlier = [self.recurrent[names].masked] if names in self.recurrent else []
            masked = strongest([inputs[0], *earlier])
            self.recurrent[names] = Recurrent("/".join(names) or kind, kind, config, masked)
        else:
            self.walk_wrapped(config, names, inputs)
        if kind == "Bidirectional":
            self.note_fusion(config, names)
        return (mask_after(kind, config, "/".join(names), inputs),)

    def walk_wrapped(self, config: Config, names: Names, inputs: Masks) -> None:
        for inner in layers_in(config):
            self.visit(inner, (*names, name_of(inner)), inputs)

    def walk_graph(self, config: Config, names: Names, inputs: Masks) -> Masks:
        entries = zip(tensor_ids(config["input_layers"]), inputs, strict=False)
        results: dict[tuple[str, int], Masks] = {id_[:2]: (masked,) for id_, masked in entries}

        def mask_of(tensor: TensorId) -> Masked:
            return dict(enumerate(results.get(tensor[:2], ()))).get(tensor[2], Masked())

        calls = {
            (layer["name"], index): (layer, node)
            for layer in config["layers"]
            for index, node in enumerate(layer["inbound_nodes"])
        }
        needs = {key: [id_[:2] for id_ in tensors_in(node)] for key, (_, node) in calls.items()}
        for key in TopologicalSorter(needs).static_order():
            if key in calls:
                layer, node = calls[key]
                arriving = tuple(map(mask_of, tensors_in([node["args"], node["kwargs"]])))
                masks = masks_passed(layer, node, arriving)
                results[key] = self.visit(layer, (*names, layer["name"]), masks)
        return tuple(map(mask_of, tensor_ids(config["output_layers"])))

    def note_fusion(self, config: Config, names: Names) -> None:
        halves = [(*names, name_of(half)) for half in layers_in(config)]
        found = [self.recurrent[half] for half in halves if half in self.recurrent]
        apart = any(half.config.get("stateful") or half.config.get("dropout") for half in found)
        if not apart and len({(half.kind, half.config.get("units")) for half in found}) == 1:
            for key in self.recurrent.keys() & halves:
                self.recurrent[key] = replace(self.recurrent[key], fused=True)


def survey(model: Any) -> Survey:
    found = Survey()
    found.visit(model, (), UNMASKED)
    return found


def masks_passed(layer: Layer, node: Config, arriving: Masks) -> Masks:
    given = next(tensors_in(node["kwargs"].get("mask")), None)
    if given:
        return (Masked(Mask.PRESENT, given[0]),)
    # Keras fills in the mask argument only for a call with one tensor argument.
    takes_state = "return_state" in layer["config"] or layer["class_name"] == "Bidirectional"
    return UNMASKED if takes_state and len(arriving) > 1 else arriving or UNMASKED


def name_of(layer: Layer) -> str:
    return str(layer["config"].get("name", layer["class_name"]))


def is_from_keras(layer: Layer) -> bool:
    return str(layer.get("module")).split(".")[0] == "keras"


def layers_in(value: Any) -> Iterator[Layer]:
    for child in children(value):
        config = child.get("config") if isinstance(child, dict) else None
        if isinstance(config, dict) and "trainable" in config:
            yield child
        else:
            yield from layers_in(child)


def tensors_in(value: Any) -> Iterator[TensorId]:
    if isinstance(value, dict) and "keras_history" in value:
        yield from tensor_ids(value["keras_history"])
    else:
        for child in children(value):
            yield from tensors_in(child)


def tensor_ids(value: Any) -> Iterator[TensorId]:
    match value:
        case [str(name), int(call), int(output)]:
            yield name, call, output
        case dict():  # Keras flattens a dict in the order of its keys
            for key in sorted(value):
                yield from tensor_ids(value[key])
        case list():
            for child in value:
                yield from tensor_ids(child)
