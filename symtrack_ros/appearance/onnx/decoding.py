"""Finds the peaks in the outputs of a pose network, with the conventions of MMPose's codecs.

Peaks are (17, PEAK_COUNT, 3): x and y in px of the crop, and the score. A row that is not used has score 0.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from symtrack_ros.appearance.channels import PEAK_COUNT
from symtrack_ros.arrays import Array
from symtrack_ros.inference.onnx_file import OnnxFile
from symtrack_ros.tree_model.peaks import find_peaks

KEYPOINT_COUNT = 17
KEYPOINT_COUNTS = (17, 26, 133)  # Halpe and COCO-WholeBody begin with COCO's keypoints
MIN_PEAK_SCORE = 0.01
MIN_PEAK_SEPARATION = 0.03  # of a SimCC vector's length: closer maxima are noise on one peak
SIMCC_PEAK_COUNT = 6  # that are found in a vector, of which two are kept
EXPECTED_OUTPUTS = (
    "heat maps of 1x17xHxW with the input's aspect ratio, or SimCC vectors of 1x17x(k*width) and "
    "1x17x(k*height)"
)


def select_decoder(file: OnnxFile, outputs: list[Array], codec: str) -> Callable[[list[Array]], Array]:
    """Return the function from outputs such as `outputs` to their peaks."""
    size = width, height = file.input_size
    if all(len(output) in KEYPOINT_COUNTS for output in outputs):
        match [output.shape[1:] for output in outputs]:
            case [(rows, columns)] if rows * width == columns * height and min(rows, columns) > 1:
                cells = np.array([columns, rows])
                strides = np.subtract(size, 1) / (cells - 1) if codec == "udp" else size / cells
                return partial(decode_heat_maps, strides=strides)
            case [(x_count,), (y_count,)] if x_count * height == y_count * width:
                return partial(decode_simcc, split_ratio=x_count / width)
            case [(y_count,), (x_count,)] if x_count * height == y_count * width:
                return lambda vectors: decode_simcc(vectors[::-1], x_count / width)
    raise file.build_output_error(EXPECTED_OUTPUTS)


def decode_heat_maps(outputs: list[Array], strides: Array) -> Array:
    """`strides` are the (2,) px of the crop per cell."""
    peaks = _find_scored_peaks(outputs[0][:KEYPOINT_COUNT], PEAK_COUNT)
    peaks[..., :2] *= strides
    return peaks


def decode_simcc(outputs: list[Array], split_ratio: float) -> Array:
    """Pair the two best peaks of each axis. The first result has MMPose's score: the lower of the maxima.

    If both axes have a second peak, those two belong together. What one has in excess of the other is a
    location that shares its other coordinate with the first peak, such as the second foot on the floor.
    """
    (x, x_scores), (y, y_scores) = (_find_vector_peaks(vectors[:KEYPOINT_COUNT]) for vectors in outputs)
    excess = x_scores[:, 1] - y_scores[:, 1]
    third = np.where(excess > 0, [x[:, 1], y[:, 0], excess], [x[:, 0], y[:, 1], -excess]).T
    peaks = np.hstack([np.dstack([x, y, np.minimum(x_scores, y_scores)]), third[:, None]])
    peaks[..., 2] = np.minimum(peaks[..., 2], peaks[:, :1, 2])
    peaks[..., :2] /= split_ratio
    return np.take_along_axis(peaks, np.argsort(-peaks[..., 2:], axis=1, kind="stable"), axis=1)


def _find_vector_peaks(vectors: Array) -> tuple[Array, Array]:
    """Return the (17, 2) positions in bins and scores of the best peak, and of the best distant one."""
    peaks = _find_scored_peaks(vectors[:, None], SIMCC_PEAK_COUNT)
    is_distant = np.abs(peaks[..., 0] - peaks[:, :1, 0]) > MIN_PEAK_SEPARATION * vectors.shape[1]
    peaks[:, 1:, 2] *= is_distant[:, 1:]
    peaks[:, 1] = peaks[np.arange(len(peaks)), 1 + peaks[:, 1:, 2].argmax(axis=1)]
    return peaks[:, :2, 0], peaks[:, :2, 2]


def _find_scored_peaks(maps: Array, count: int) -> Array:
    peaks = find_peaks(np.ascontiguousarray(maps), count, MIN_PEAK_SCORE)
    peaks[~(np.isfinite(peaks).all(axis=2) & (peaks[..., 2] > MIN_PEAK_SCORE))] = 0
    return peaks
