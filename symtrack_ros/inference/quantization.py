"""Converts convolutions to int8, with a range for each input channel from bench/calibrate_int8.py.

A CPU kernel takes one scale for a whole input tensor, so each channel's scale and offset are folded into the
weights and the bias.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.inference.graph import get_core, ops, ov

MAX_LEVEL = 255  # of an input
MAX_DEPTHWISE_WEIGHT = 127
# Without VNNI, the sum of two products saturates at 16 bits. That is rare at 90, and ruins the output at 127.
MAX_DENSE_WEIGHT = 90


def index_layers(model: Any) -> dict[str, tuple[Any, Array]]:
    """Return each dense or depthwise convolution and its kernel, by a checksum of the kernel's signs.

    Names and the order of parallel branches vary between OpenVINO releases.
    """
    nodes = [node for node in model.get_ordered_ops() if node.get_type_name().endswith("Convolution")]
    constants = ov.Model([node.input_value(1) for node in nodes], [])
    kernels = get_core().compile_model(constants, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})([]).to_tuple()
    pairs = zip(nodes, kernels, strict=True)
    return {f"{zlib.crc32((kernel > 0).tobytes()):08x}": (node, kernel) for node, kernel in pairs}


def quantize_model(model: Any, statistics_path: Path) -> None:
    """The file has the (3, channels) low, high and mean input by layer key. Other layers stay in f32."""
    layers = index_layers(model)
    with np.load(statistics_path) as statistics:
        for key, values in statistics.items():
            if key not in layers:
                raise ValueError(f"{statistics_path} is for other weights; run bench/calibrate_int8.py")
            _quantize_layer(*layers[key], *values.astype(np.float64))


def _quantize_layer(node: Any, kernel: Array, low: Array, high: Array, mean: Array) -> None:
    """`low` must be 0 for a layer with padding."""
    is_depthwise = node.get_type_name() == "GroupConvolution"
    channel_shape, axes = (-1, 1, 1, 1, 1) if is_depthwise else (1, -1, 1, 1), tuple(range(1, kernel.ndim))
    step, mean_offset, mean = (
        values.reshape(channel_shape) for values in ((high - low) / MAX_LEVEL, mean - low, mean)
    )
    max_weight = MAX_DEPTHWISE_WEIGHT if is_depthwise else MAX_DENSE_WEIGHT
    scale = np.abs(kernel * step).max(axes, keepdims=True, initial=1e-12) / max_weight
    levels = np.rint(kernel * step / scale)
    # This restores the mean output, which the offset of the input and the rounding of the weights change.
    correction = (kernel * mean - levels * scale / step * mean_offset).sum(axes)

    limits = low.reshape(1, -1, 1, 1), high.reshape(1, -1, 1, 1), 0, MAX_LEVEL
    inputs = ops.fake_quantize(node.input_value(0), *map(_build_constant, limits), MAX_LEVEL + 1)
    weights = ops.multiply(ops.convert(ops.constant(levels.astype(np.int8)), "f32"), _build_constant(scale))
    node.input(0).replace_source_output(inputs.output(0))
    node.input(1).replace_source_output(weights.output(0))
    (consumer,) = node.output(0).get_target_inputs()
    bias = consumer.get_node().input(1)
    corrected_bias = ops.add(bias.get_source_output(), _build_constant(correction.reshape(1, -1, 1, 1)))
    bias.replace_source_output(corrected_bias.output(0))


def _build_constant(values: object) -> Any:
    return ops.constant(np.array(values, np.float32))
