"""A small network on a middle layer of the landmark network, trained on rendered hands of a few pixels.

On such a hand the landmark network draws curled fingers as straight. This one estimates each finger's bend,
and a correction of the landmarks. bench/train_small_hands.py writes its weights.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

WEIGHTS_PATH = Path(__file__).with_name("small_hands.npz")
FEATURE_MAP_SHAPE = (112, 14, 14)
OFFSET_SCALE = 20.0  # px of the crop for each unit of the output
FINGER_COUNT = 4


@cache
def _load_layers() -> list[Array]:
    """Each is (inputs + 1, outputs), with the bias last."""
    with np.load(WEIGHTS_PATH) as arrays:
        return [layer.astype(np.float32) for layer in arrays.values()]


def estimate_fingers(feature_map: Array) -> tuple[Array, Array]:
    """Return the (21, 2) px to add to the landmarks in the crop, and the (4,) rad of the fingers' bends."""
    channel_count, side, _ = FEATURE_MAP_SHAPE
    pointwise, strided, hidden, output = _load_layers()
    cells = np.maximum(_apply_layer(feature_map.reshape(channel_count, -1).T.copy(), pointwise), 0)
    blocks = cells.reshape(side // 2, 2, side // 2, 2, -1).swapaxes(1, 2).reshape(side**2 // 4, -1)
    units = np.maximum(_apply_layer(np.maximum(_apply_layer(blocks, strided), 0).reshape(1, -1), hidden), 0)
    (values,) = _apply_layer(units, output).astype(float)
    return OFFSET_SCALE * values[:-FINGER_COUNT].reshape(-1, 2), values[-FINGER_COUNT:]


@njit(cache=True, fastmath=True)
def _apply_layer(rows: Array, layer: Array) -> Array:
    """BLAS would start its threads for these sizes, which then spin for longer than a frame."""
    outputs = np.zeros((len(rows), layer.shape[1]), np.float32)
    for row in range(len(rows)):
        for i in range(len(layer)):
            value = rows[row, i] if i < rows.shape[1] else np.float32(1)
            for j in range(layer.shape[1]):
                outputs[row, j] += value * layer[i, j]
    return outputs
