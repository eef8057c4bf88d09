"""A person detector from a user's ONNX file. The person is its class 0, as in COCO."""

from dataclasses import replace

import numpy as np

from symtrack_ros.appearance.detectors import onnx_formats
from symtrack_ros.appearance.detectors.boxes import ScoredBox, clip_tile, suppress_boxes
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region, apply_affine, compute_axes
from symtrack_ros.inference.onnx_file import inspect_file
from symtrack_ros.inference.spec import BYTE_RANGE, IMAGENET, UNIT_RANGE

DEFAULT_SIZE = (640, 640)
PADDING = 114  # the gray level that all three families pad with
NORMALIZATIONS = {
    "yolo": UNIT_RANGE,
    "yolox": BYTE_RANGE.to_bgr(),
    "rtmdet": IMAGENET.to_bgr(),
}
SCORE_GAIN = 0.65  # maps the usual thresholds of these detectors, 0.3 to 0.6, to those of `Detection.score`


class OnnxDetector:
    def __init__(self, settings: Settings) -> None:
        file = inspect_file("detector_model", settings.detector_model, DEFAULT_SIZE)
        family, self._decode_outputs = onnx_formats.identify_format(file)
        family = family if settings.onnx.detector_family == "auto" else settings.onnx.detector_family
        self._network, _ = file.load_network(NORMALIZATIONS[family], PADDING, settings)
        self._size, self._threshold = file.input_size, settings.people.detection_threshold

    def detect_boxes(self, image: Array, tile: Region) -> list[ScoredBox]:
        low, high = clip_tile(image, tile)
        part = image[low[1] : high[1], low[0] : high[0]]
        upright_extent = np.abs(compute_axes(tile.tilt)) @ (high - low)
        side = float((upright_extent / self._size).max()) * max(self._size)
        region = replace(Region.enclose_image(*part.shape[1::-1]), side=side, tilt=tile.tilt)
        corners, scores = self._decode_outputs(self._network(part, region), self._size)
        scores = SCORE_GAIN * scores
        is_kept = (scores > self._threshold) & np.isfinite(corners).all(axis=1)
        boxes = apply_affine(
            region.compute_crop_to_image(*self._size), corners[is_kept].reshape(-1, 2, 2) - 0.5
        )
        boxes, scores = np.sort(boxes + low, axis=1).clip(low - 0.5, high - 0.5), scores[is_kept]
        return [(boxes[index], float(scores[index])) for index in suppress_boxes(boxes, scores)]
