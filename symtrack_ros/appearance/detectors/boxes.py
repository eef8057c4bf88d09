"""The steps that the detectors share: the part of a tile that is in the image, and the selection of boxes."""

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region

ScoredBox = tuple[Array, float]
"""The (2, 2) px corners of a person, and a score on the scale of `Detection.score`."""

MAX_OVERLAP = 0.5  # intersection over union, above which the box with the lower score is suppressed
MAX_DETECTIONS = 24


def clip_tile(image: Array, tile: Region) -> tuple[Array, Array]:
    """Return the (x, y) of the first pixel of `tile` in `image`, and of that after its last."""
    image_size = np.array(image.shape[1::-1])
    low = np.clip(np.rint(tile.center + 0.5 - tile.side / 2), 0, image_size - 1).astype(int)
    return low, np.clip(np.rint(tile.center + 0.5 + tile.side / 2), low + 1, image_size).astype(int)


def suppress_boxes(boxes: Array, scores: Array) -> list[int]:
    """Return the indices of the (N, 2, 2) `boxes` that are local maxima of `scores`, the highest first."""
    rectangles = np.hstack([boxes[:, 0], boxes[:, 1] - boxes[:, 0]]).tolist()
    return list(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, MAX_OVERLAP))[:MAX_DETECTIONS]
