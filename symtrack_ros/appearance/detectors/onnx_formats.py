"""The outputs of YOLOX, RTMDet and YOLO, as their own exporters and MMDeploy write them."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.inference.onnx_file import OnnxFile

Decoder = Callable[[list[Array], tuple[int, int]], tuple[Array, Array]]
"""From the outputs and the input's width and height to (N, 4) px corners and (N,) scores of the person."""

STRIDES = (8, 16, 32)
FOCUS_CHANNEL_COUNT = 12  # YOLOX begins by stacking 2x2 pixels
EXPECTED_OUTPUTS = (
    "1xNx5 boxes and 1xN labels (MMDeploy's RTMDet or YOLOX), 1xNx(5+classes) (YOLOX, YOLOv5), "
    "1x(4+classes)xN (YOLOv8 and later) or 1xNx6 (YOLO with its own suppression)"
)


def identify_format(file: OnnxFile) -> tuple[str, Decoder]:
    """Return the family, which determines the normalization, and the decoder."""
    cell_count = len(_build_cells(file.input_size))
    match file.output_shapes:
        case ((1 | None, _, 5), (1 | None, _)):
            return "yolox" if file.first_channel_count == FOCUS_CHANNEL_COUNT else "rtmdet", _decode_labeled
        case ((1, count, int(column_count)),) if count == cell_count and column_count > 5:
            return "yolox", _decode_yolox
        case ((1, count, int(column_count)),) if count == 3 * cell_count and column_count > 5:
            return "yolo", _decode_rows
        case ((1, int(row_count), count),) if count == cell_count and row_count > 4:
            return "yolo", _decode_columns
        case ((1 | None, _, 6),):
            return "yolo", _decode_suppressed
    raise file.build_output_error(EXPECTED_OUTPUTS)


@cache
def _build_cells(size: tuple[int, int]) -> Array:
    """Return (N, 3) the column, the row and the stride of each cell, in the order of the outputs."""
    return np.array(
        [
            (column, row, stride)
            for stride in STRIDES
            for row, column in np.ndindex(math.ceil(size[1] / stride), math.ceil(size[0] / stride))
        ],
        np.float32,
    )


def _to_corners(centers: Array, sizes: Array) -> Array:
    return np.hstack([centers - sizes / 2, centers + sizes / 2])


def _decode_labeled(outputs: list[Array], _: tuple[int, int]) -> tuple[Array, Array]:
    rows, labels = outputs
    return rows[:, :4], rows[:, 4] * (labels == 0)


def _decode_suppressed(outputs: list[Array], size: tuple[int, int]) -> tuple[Array, Array]:
    return _decode_labeled([outputs[0], outputs[0][:, 5]], size)


def _decode_rows(outputs: list[Array], _: tuple[int, int]) -> tuple[Array, Array]:
    """A row is the center, the size, the objectness and the classes."""
    (rows,) = outputs
    return _to_corners(rows[:, :2], rows[:, 2:4]), rows[:, 4] * rows[:, 5]


def _decode_yolox(outputs: list[Array], size: tuple[int, int]) -> tuple[Array, Array]:
    """Unless it was exported with --decode_in_inference, a box is relative to its cell."""
    rows, cells = outputs[0], _build_cells(size)
    if np.median(rows[:, 0]) > size[0] / 4:
        return _decode_rows(outputs, size)
    centers, sizes = (rows[:, :2] + cells[:, :2]) * cells[:, 2:], np.exp(rows[:, 2:4]) * cells[:, 2:]
    return _to_corners(centers, sizes), rows[:, 4] * rows[:, 5]


def _decode_columns(outputs: list[Array], _: tuple[int, int]) -> tuple[Array, Array]:
    rows = outputs[0].T
    return _to_corners(rows[:, :2], rows[:, 2:4]), rows[:, 4]
