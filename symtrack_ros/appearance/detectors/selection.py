"""Selects the person detector that `settings.detector_model` names."""

from typing import Protocol

from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.appearance.detectors.boxes import ScoredBox
from symtrack_ros.appearance.detectors.onnx_detector import OnnxDetector
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region


class PersonDetector(Protocol):
    def detect_boxes(self, image: Array, tile: Region) -> list[ScoredBox]:
        """Return the people in `tile`, the highest score first. `tile.tilt` is that of an upright person."""


def load_detector(settings: Settings) -> PersonDetector:
    return OnnxDetector(settings) if settings.detector_model else ssd.SsdDetector(settings)
