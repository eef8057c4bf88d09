"""The default person detector, an SSD on MobileNetV2 that was trained on Open Images.

For each anchor the network returns the logits of 24 classes, and a box as y, x, log height and log width,
relative to the anchor.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.detectors.boxes import ScoredBox, clip_tile, suppress_boxes
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region, apply_affine, compute_axes
from symtrack_ros.inference.download import read_npm_member
from symtrack_ros.inference.network import load_network
from symtrack_ros.inference.spec import SYMMETRIC_RANGE, NamedOutput, NetworkSpec
from symtrack_ros.inference.weights import fetch_files

FILE_NAME = "object_detection_ssd_mobilenetv2_oidv4_fp16.tflite"
SHA256 = {FILE_NAME: "d0a5255bf8c4f5a0bc4240741a76c41d5e939f7655078f945f50ab53a9375da6"}
FILE_OFFSET = 184  # bytes of the class names, which precede the network in its package's file
CROP_PIXELS = 300
PERSON_CLASS = 4
CELL_COUNTS = (19, 10, 5, 3, 2, 1)  # along a side, in each layer
ANCHOR_SCALES = (0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0)  # of each layer, and the limit of the last
ASPECT_RATIOS = (1, 2, 1 / 2, 3, 1 / 3)
CENTER_SCALE, SIZE_SCALE = 10, 5  # of the box outputs


class SsdDetector:
    def __init__(self, settings: Settings) -> None:
        self._threshold = settings.people.detection_threshold
        self._network = load_network(build_spec(fetch_weights(settings)), settings)

    def detect_boxes(self, image: Array, tile: Region) -> list[ScoredBox]:
        square, upright, to_image = stretch_tile(image, tile)
        return decode_boxes(self._network(square, upright), to_image, self._threshold)


def fetch_weights(settings: Settings) -> Path:
    """Return the verified path of the weights, which are from Google's own package (Apache-2.0)."""

    def download_file(_: str) -> bytes:
        member = "objectron_solution_packed_assets.data"
        return read_npm_member("@mediapipe/objectron", "0.4.1675468480", member)[FILE_OFFSET:]

    return fetch_files(SHA256, download_file, settings)[FILE_NAME]


def build_spec(path: Path) -> NetworkSpec:
    outputs = NamedOutput("raw_outputs/box_encodings"), NamedOutput("raw_outputs/class_predictions")
    return NetworkSpec(
        path, SYMMETRIC_RANGE, outputs, int8_statistics=Path(__file__).with_name("ssd_int8.npz")
    )


def _build_anchors() -> Array:
    """Return (1917, 4) x, y, width and height in sides of the crop, ordered by layer, row and column."""
    anchors = []
    for layer, cell_count in enumerate(CELL_COUNTS):
        scale = ANCHOR_SCALES[layer]
        shapes = [(scale, ratio) for ratio in ASPECT_RATIOS]
        shapes = (
            [*shapes, (math.sqrt(scale * ANCHOR_SCALES[layer + 1]), 1)] if layer else [(0.1, 1), *shapes[1:3]]
        )
        anchors += [
            ((column + 0.5) / cell_count, (row + 0.5) / cell_count, size * ratio**0.5, size / ratio**0.5)
            for row, column in np.ndindex(cell_count, cell_count)
            for size, ratio in shapes
        ]
    return np.array(anchors)


ANCHORS = _build_anchors()


def stretch_tile(image: Array, tile: Region) -> tuple[Array, Region, Array]:
    """Stretch the part of `tile` that is in `image` to a square, as in training.

    Returns that square, the region that turns it upright, and the (2, 3) map from the network's input,
    in sides, to px of `image`.
    """
    low, high = clip_tile(image, tile)
    part = image[low[1] : high[1], low[0] : high[0]]
    if max(part.shape) > 1.5 * CROP_PIXELS:  # INTER_AREA is fast only for an integer ratio
        part = cv2.resize(part, (2 * CROP_PIXELS, 2 * CROP_PIXELS))
    square = cv2.resize(part, (CROP_PIXELS, CROP_PIXELS))  # bilinear at half the size averages 2x2 px
    upright = Region.enclose_image(CROP_PIXELS, CROP_PIXELS, tile.tilt)
    axes = (high - low)[:, None] * compute_axes(tile.tilt)
    return square, upright, np.column_stack([axes, (low + high - 1) / 2 - axes.sum(axis=1) / 2])


def decode_boxes(outputs: Sequence[Array], to_image: Array, threshold: float) -> list[ScoredBox]:
    """Return the (2, 2) px corners and the score of each person above `threshold`, the highest score first.

    `outputs` are the (1917, 4) boxes and the (1917, 24) logits, and `to_image` is from `stretch_tile`.
    """
    scores = expit(outputs[1][:, PERSON_CLASS])
    is_kept = scores > threshold
    values, anchors, scores = outputs[0][is_kept][:, [1, 0, 3, 2]], ANCHORS[is_kept], scores[is_kept]
    sizes = anchors[:, 2:] * np.exp(values[:, 2:] / SIZE_SCALE)
    corners = anchors[:, :2] + anchors[:, 2:] * values[:, :2] / CENTER_SCALE - sizes / 2
    boxes = np.stack([corners, corners + sizes], axis=1)
    return [
        (np.sort(apply_affine(to_image, boxes[index].clip(0, 1)), axis=0), float(scores[index]))
        for index in suppress_boxes(boxes, scores)
    ]
