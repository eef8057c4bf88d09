"""Reads network files with OpenVINO, and edits their graphs. Both backends start from these."""

import sys
from functools import cache
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.inference.adapter import enumerate_convolutions, load_updates
from symtrack_ros.inference.spec import IntermediateOutput, NamedOutput, NetworkSpec

# Importing OpenVINO sends a usage event if it can import this package, and uses a stub if it cannot.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from openvino._offline_transformations import apply_moc_transformations  # noqa: E402

ops = ov.opset13


def build_model(spec: NetworkSpec) -> Any:
    """Return the layers that `spec.outputs` depend on, or without those the whole network."""
    model = read_model(spec)
    outputs = [
        _build_output(model, output) if isinstance(output, NamedOutput) else find_layer(model, output)
        for output in spec.outputs
    ]
    return ov.Model(outputs, model.get_parameters()) if outputs else model


def simplify_model(model: Any) -> None:
    """Prepare a TFLite network for conversion: fold the constants, and remove each layer's transposes."""
    apply_moc_transformations(model, cf=True)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "StridedSlice" and not any(node.get_attributes().values()):
            # The converter fails on masks that are empty.
            zeros = [0] * len(node.input(0).get_shape())
            node.output(0).replace(ops.strided_slice(*node.input_values(), zeros, zeros).output(0))


def read_model(spec: NetworkSpec) -> Any:
    """Return the whole network of `spec.path`, with the updates of `spec.adapter`."""
    model, updates = get_core().read_model(spec.path), load_updates(spec.adapter) if spec.adapter else {}
    if spec.input_shape:
        model.reshape(ov.PartialShape(list(spec.input_shape)))
    convolutions = dict(enumerate_convolutions(model)) if updates else {}
    for key, update in updates.items():
        convolution = convolutions[key]
        (consumer,) = convolution.output(0).get_target_inputs()  # adds the bias
        kernel_shape = len(update), *tuple(convolution.input(1).get_shape())[1:]
        _add_update(convolution.input(1), update[:, :-1].reshape(kernel_shape), axis=0)
        _add_update(consumer.get_node().input(1), update[:, -1].reshape(1, -1, 1, 1), axis=1)
    model.validate_nodes_and_infer_types()
    return model


def _add_update(node_input: Any, update: Array, axis: int) -> None:
    """Add `update` to the weights of `node_input`, after extending them with zeros along `axis`."""
    weights, zeros_shape = node_input.get_source_output(), list(update.shape)
    zeros_shape[axis] -= weights.get_shape()[axis]
    if zeros_shape[axis]:
        weights = ops.concat([weights, ops.constant(np.zeros(zeros_shape, np.float32))], axis)
    node_input.replace_source_output(ops.add(weights, ops.constant(np.ascontiguousarray(update))).output(0))


@cache
def get_core() -> Any:
    """Return the process's only Core, which is never freed.

    Each Core's CPU plugin installs an alternate signal stack, and restores the earlier one when it is freed.
    Unless Cores are freed in reverse order, that one is unmapped by then, and the next signal crashes.
    """
    return ov.Core()


def find_layer(model: Any, output: IntermediateOutput) -> Any:
    kind, order = ("Convolution", -1) if output.is_last_dense else ("GroupConvolution", 1)
    for node in model.get_ordered_ops()[::order]:
        if node.get_type_name() == kind and tuple(node.input(0).get_shape())[1:] == output.shape:
            return node.input_value(0)
    raise ValueError(f"no {kind} of the network has an input of shape {output.shape}")


def find_last_bias(model: Any, name: str) -> Any:
    """Return the sum of the last convolution before the output `name` and its bias."""
    tensor = model.output(name)
    while tensor.get_node().get_type_name() != "Add":
        tensor = tensor.get_node().input_value(0)
    return tensor


def _build_output(model: Any, output: NamedOutput) -> Any:
    if output.channels is None and not output.keep_f32:
        return model.output(output.name).get_node().input_value(0)
    convolution, bias = find_last_bias(model, output.name).get_node().input_values()
    source, kernel = convolution.get_node().input_values()
    if output.channels is not None:
        channels = list(output.channels)
        kernel, bias = ops.gather(kernel, channels, 0), ops.gather(bias, channels, 1)
    if not output.keep_f32:
        return ops.add(ops.convolution(source, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), bias).output(0)
    if (size := tuple(convolution.get_shape())[2:]) != (1, 1):
        raise ValueError(f"keep_f32 requires a last layer of size (1, 1), but {output.name} has {size}")
    # OpenVINO lowers convolutions to bf16, but not this equivalent product and sum.
    products = ops.multiply(ops.reshape(source, [0, 1, -1], True), ops.reshape(kernel, [0, -1], True))
    return ops.add(ops.reduce_sum(products, 2), ops.reshape(bias, [-1], False)).output(0)
