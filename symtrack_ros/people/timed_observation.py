"""An observation with its context: the frame, the input region, the colors and the detector's evidence."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from symtrack_ros.appearance.model import Observation
from symtrack_ros.arrays import Array
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.boxes import compute_overlaps
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.reidentification import sample_colors

MIN_SEEN_EVIDENCE = 0.2
BOX_MARGIN = 0.06  # body lengths from the outermost joints to the outline


@dataclass(frozen=True, kw_only=True)
class TimedObservation(Observation):
    stamp: int  # ns
    image_size: tuple[int, ...]  # width and height in px
    input_region: Region  # on which the model ran
    color_samples: Array  # (zones, points, 3) of `sample_colors`
    model_strength: float  # `strength` without the evidence of the detector
    support: float | None = None  # the overlap-weighted score of `detected_box`; None if the model has none
    detected_box: Array | None = None  # (2, 2) px

    @classmethod
    def from_frame(cls, frame: Frame, input_region: Region, observation: Observation) -> "TimedObservation":
        return cls(
            **{item.name: getattr(observation, item.name) for item in fields(Observation)},
            stamp=frame.stamp,
            image_size=frame.image.shape[1::-1],
            input_region=input_region,
            color_samples=sample_colors(frame.image, observation.pose, observation.seen),
            model_strength=observation.strength,
        )

    @cached_property
    def boxes(self) -> Array:
        """(2, 2, 2) px: the boxes, within the image, of the joints that are seen and of all joints."""
        seen = self.pose[self.seen >= min(MIN_SEEN_EVIDENCE, self.seen.max())]
        margin = BOX_MARGIN * self.size
        corners = [[xy.min(axis=0) - margin, xy.max(axis=0) + margin] for xy in (seen, self.pose)]
        return np.clip(corners, 0, self.image_size)

    @property
    def extent(self) -> Array:
        """(2, 2) px: the box of all joints and of `detected_box`."""
        corners = (
            self.boxes[1] if self.detected_box is None else np.vstack([self.boxes[1], self.detected_box])
        )
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def compute_box_overlaps(self, boxes: Array) -> Array:
        """(N,) the intersection over union of the (N, 2, 2) `boxes` with the better of `self.boxes`."""
        return np.maximum(compute_overlaps(self.boxes[0], boxes), compute_overlaps(self.boxes[1], boxes))
