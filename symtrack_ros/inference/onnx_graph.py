"""Edits an ONNX graph, so that it takes a batch of uint8 crops."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from symtrack_ros.inference.spec import Normalization, is_channels_first

INPUT_NAME = "symtrack_crops"


def get_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    """Old exporters list the weights as inputs too."""
    weight_names = {tensor.name for tensor in model.graph.initializer}
    return next(item for item in model.graph.input if item.name not in weight_names)


def add_preprocessing(model: onnx.ModelProto, shape: tuple[int, ...], normalization: Normalization) -> None:
    """Replace the input of `shape` by (N, H, W, 3) uint8 BGR, which is a quarter of the bytes to upload."""
    graph, original = model.graph, get_input(model)
    constants = {
        "order": np.array([0, 1, 2] if normalization.is_bgr else [2, 1, 0]),
        "mean": np.array(normalization.mean, np.float32),
        "std": np.array(normalization.std, np.float32),
    }
    graph.initializer.extend(
        numpy_helper.from_array(x, f"{INPUT_NAME}_{key}") for key, x in constants.items()
    )
    axes = [0, 3, 1, 2] if is_channels_first(shape) else [0, 1, 2, 3]
    steps: list[tuple[str, list[str], dict]] = [
        ("Cast", [], {"to": onnx.TensorProto.FLOAT}),
        ("Gather", ["order"], {"axis": 3}),
        ("Sub", ["mean"], {}),
        ("Div", ["std"], {}),
        ("Transpose", [], {"perm": axes}),
        ("Cast", [], {"to": original.type.tensor_type.elem_type}),
    ]
    names = [INPUT_NAME, *(f"{INPUT_NAME}_{index}" for index in range(1, len(steps))), original.name]
    for index, (operator, keys, attributes) in enumerate(steps):
        inputs = [names[index], *(f"{INPUT_NAME}_{key}" for key in keys)]
        graph.node.insert(index, helper.make_node(operator, inputs, [names[index + 1]], **attributes))
    graph.input.remove(original)
    crop_shape = [shape[axes.index(axis)] for axis in (1, 2, 3)]
    graph.input.insert(
        0, helper.make_tensor_value_info(INPUT_NAME, onnx.TensorProto.UINT8, ["N", *crop_shape])
    )
    model.ir_version = max(model.ir_version, 4)  # from which weights need not be inputs
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def free_batch_axis(model: onnx.ModelProto) -> None:
    """Make each reshape to a constant batch size of 1 copy its input's instead.

    That suffices for most networks that were exported with a fixed batch, so the caller must verify it.
    """
    graph, variables = model.graph, {INPUT_NAME}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        if variables.isdisjoint(node.input):
            continue
        variables.update(node.output)
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]])
            if shape[:1].tolist() == [1]:
                node.input[1] = f"{node.output[0]}_batched_shape"
                graph.initializer.append(numpy_helper.from_array(np.append(0, shape[1:]), node.input[1]))
                del node.attribute[:]  # `allowzero` would make 0 a length
