"""The late layers of the landmark network in PyTorch, with trainable low-rank updates.

OpenVINO computes the early layers, which stay fixed, and in the same run the outputs without the updates.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from symtrack_ros.appearance.blazepose import landmarks, weights
from symtrack_ros.appearance.blazepose.variants import Variant
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.inference import graph, openvino_backend
from symtrack_ros.inference.adapter import enumerate_convolutions
from symtrack_ros.inference.spec import IntermediateOutput

RANK = 16
MAX_ADAPTED_SIDE = 16  # cells of a convolution's input: the earlier layers would triple the training time
FROZEN_DEPTHS = {"heavy": 52}  # leading dense convolutions that stay fixed too, for the same reason
VISIBILITY_SCALE = 3.0  # logits: the unit of the updates of the new channels
CHANNEL_COUNT = len(landmarks.CHANNEL_LANDMARKS)


class Outputs(NamedTuple):
    points: Any  # (195, 1, 1) the values of the landmarks
    person_logit: Any  # (1, 1, 1)
    maps: Any  # (39, 64, 64) heat logits. With the updates, (28, 64, 64): the channels' heat, then visibility
    feature_map: Any
    coarse_map: Any
    summary_map: Any


class LowRankUpdate(torch.nn.Module):
    """The parameters act on standardized channels, so that one learning rate suits all layers."""

    def __init__(self, inputs: torch.Tensor, kernel: torch.Tensor, rank: int) -> None:
        """`inputs` are a typical batch. Rows of `kernel` that are zero are new channels."""
        super().__init__()
        input_std, output_std = inputs.std((0, 2, 3)), functional.conv2d(inputs, kernel).std((0, 2, 3))
        cell_count, kernel_size = kernel[0, 0].numel(), kernel[0].numel()
        self.input_mean = inputs.mean((0, 2, 3)).repeat_interleave(cell_count)
        self.input_scale = (input_std + 0.3 * input_std.mean()).repeat_interleave(cell_count)
        self.output_scale = torch.where(kernel.flatten(1).any(dim=1), output_std, VISIBILITY_SCALE)
        self.down = torch.nn.Parameter(torch.randn(rank, kernel_size) / math.sqrt(kernel_size))
        self.up = torch.nn.Parameter(torch.zeros(len(kernel), rank + 1))  # the last column is the bias

    def compute_factors(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the factors as `adapter.save_updates` takes them."""
        down = self.down / self.input_scale
        down = functional.pad(torch.column_stack([down, -down @ self.input_mean]), (0, 0, 0, 1))
        down[-1, -1] = 1
        return self.output_scale[:, None] * self.up, down


class AdaptedNetwork(torch.nn.Module):
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        path = weights.fetch_weights(Settings(), variant)
        spec = replace(landmarks.build_spec(path, variant), adapter=None)
        self._model = model = graph.read_model(spec)
        self._outputs = [
            graph.find_layer(model, output).get_node()
            if isinstance(output, IntermediateOutput)
            else graph.find_last_bias(model, output.name).get_node()
            for output in spec.outputs
        ]
        self._map_convolution = self._outputs[2].input_value(0).get_node().get_name()
        frozen_depth = FROZEN_DEPTHS.get(variant.name, 0)
        self._keys = {
            node.get_name(): key
            for key, node in enumerate_convolutions(model)
            if (node.input(0).get_shape()[2] <= MAX_ADAPTED_SIDE and int(key.split("_")[0]) > frozen_depth)
            or node.get_name() == self._map_convolution
        }
        self._nodes, self._inputs, constants = self._split_graph()
        values = graph.ov.compile_model(build_model(constants, []), "CPU")([]).to_tuple()
        self._constants = {
            node.get_name(): torch.tensor(x) for node, x in zip(constants, values, strict=True)
        }
        self.updates = torch.nn.ModuleDict()  # by key; filled by the first batch

    def _split_graph(self) -> tuple[list[Any], list[Any], list[Any]]:
        """Return the nodes that depend on an update, and their other inputs: variable ones and constants."""
        variable, adapted, inputs = set(), {}, {}
        for node in build_model(self._outputs, self._model.get_parameters()).get_ordered_ops():
            sources = {value.get_node().get_name(): value.get_node() for value in node.input_values()}
            if node.get_type_name() == "Parameter" or variable & sources.keys():
                variable.add(node.get_name())
            if node.get_type_name() != "Result" and (
                node.get_name() in self._keys or adapted.keys() & sources
            ):
                adapted[node.get_name()] = node
                inputs |= {name: source for name, source in sources.items() if name not in adapted}
        inputs |= {node.get_name(): node for node in self._outputs if node.get_name() not in adapted}
        return (
            list(adapted.values()),
            [node for name, node in inputs.items() if name in variable],
            [node for name, node in inputs.items() if name not in variable],
        )

    def compile_original(self) -> Any:
        """Return a function from a BGR crop to the inputs of `forward` and the original `Outputs`."""
        model = build_model(self._inputs + self._outputs, self._model.get_parameters())
        options = openvino_backend.SINGLE_THREAD_OPTIONS | {"INFERENCE_PRECISION_HINT": "f32"}
        compiled, input_count = graph.ov.compile_model(model, "CPU", options), len(self._inputs)

        def run_original(crop: Array) -> tuple[list[Array], Outputs]:
            values = [batch[0] for batch in compiled(crop[None, ..., ::-1] / np.float32(255)).to_tuple()]
            return values[:input_count], Outputs(*values[input_count:])

        return run_original

    def forward(self, inputs: list[torch.Tensor]) -> Outputs:
        values = self._constants | {
            node.get_name(): tensor.contiguous(memory_format=torch.channels_last)
            for node, tensor in zip(self._inputs, inputs, strict=True)
        }
        for node in self._nodes:
            sources = [value.get_node() for value in node.input_values()]
            if node.get_type_name().endswith("Convolution"):
                continue  # it is computed with its bias, the next node
            if sources[0].get_type_name().endswith("Convolution"):
                arguments = [values[value.get_node().get_name()] for value in sources[0].input_values()]
                result = self._convolve_tensor(
                    sources[0], *arguments, values[sources[1].get_name()].flatten()
                )
            else:
                result = evaluate_node(node, *(values[source.get_name()] for source in sources))
            values[node.get_name()] = result
        return Outputs(*(values[node.get_name()] for node in self._outputs))

    def _convolve_tensor(
        self, node: Any, inputs: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        if node.get_type_name() == "GroupConvolution":
            (top, left), (bottom, right) = (
                node.get_attributes()["pads_begin"],
                node.get_attributes()["pads_end"],
            )
            if top != bottom:
                inputs, top = functional.pad(inputs, (left, right, top, bottom)), 0
            stride = node.get_attributes()["strides"]
            return functional.conv2d(inputs, kernel[:, 0], bias, stride, top, groups=len(kernel))
        if not (key := self._keys.get(node.get_name())):
            return functional.conv2d(inputs, kernel, bias)
        rank, rows = RANK, slice(None)
        if node.get_name() == self._map_convolution:
            rank, rows = kernel.shape[1], list(landmarks.CHANNEL_LANDMARKS + landmarks.VISIBILITY_CHANNELS)
            kernel = functional.pad(kernel, (0, 0, 0, 0, 0, 0, 0, CHANNEL_COUNT))
            bias = functional.pad(bias, (0, CHANNEL_COUNT))
        if key not in self.updates:
            self.updates[key] = LowRankUpdate(inputs.detach(), kernel, rank)
        update = torch.matmul(*self.updates[key].compute_factors())
        kernel, bias = kernel + update[:, :-1].reshape(kernel.shape), bias + update[:, -1]
        return functional.conv2d(inputs, kernel[rows], bias[rows])


def build_model(outputs: list[Any], parameters: list[Any]) -> Any:
    return graph.ov.Model([node.output(0) for node in outputs], parameters)


def evaluate_node(node: Any, tensor: torch.Tensor, *arguments: torch.Tensor) -> torch.Tensor:
    """Compute an OpenVINO `node` as the landmark network configures it."""
    match node.get_type_name():
        case "Add":
            return tensor + arguments[0]
        case "Clamp":
            return functional.relu6(tensor)
        case "Convert":
            return tensor
        case "Interpolate":
            return functional.interpolate(tensor, scale_factor=2, mode="bilinear")
        case "MaxPool":
            return functional.max_pool2d(tensor, 2)
        case "Pad":
            return functional.pad(tensor, torch.stack(arguments[:2], dim=1).flip(0).flatten().tolist())
    raise ValueError(f"unsupported node type {node.get_type_name()}")
