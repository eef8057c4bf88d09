"""Runs a pose network on labeled people and on backgrounds, for the examples of `pose_scores`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from symtrack_ros.appearance.detectors.selection import load_detector
from symtrack_ros.appearance.onnx.features import Features
from symtrack_ros.appearance.onnx.network import PoseNetwork
from symtrack_ros.appearance.onnx.pose import estimate_pose, frame_points, frame_pose
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.boxes import compute_coverage, stack_boxes
from symtrack_ros.geometry.regions import Region

MIN_JOINT_COUNT, MIN_SIZE = 4, 32  # labeled limb joints and px of a person who is used
OUTLINE_MARGIN = 0.1  # of a person's size, around their labeled joints
REGION_NOISE = np.array([0.04, 0.04, 0.12, 0.08])  # x and y in sides, log(side), and tilt in rad
DETECTION_COUNT, RANDOM_REGION_COUNT = 3, 2  # first crops in a background
MAX_BACKGROUND_COVERAGE = 0.02  # of a background's crop by people


@dataclass(frozen=True)
class LabeledPerson:
    xy: Array  # (14, 2) px; NaN if unlabeled
    size: float  # px: the longer side of the box
    visibility: Array  # (14,) the visible fraction; NaN if unlabeled

    @property
    def is_usable(self) -> bool:
        return self.size >= MIN_SIZE and np.isfinite(self.xy[2:, 0]).sum() >= MIN_JOINT_COUNT

    @property
    def box(self) -> Array:
        margin = OUTLINE_MARGIN * self.size
        return np.array([np.nanmin(self.xy, axis=0) - margin, np.nanmax(self.xy, axis=0) + margin])


@dataclass(frozen=True)
class LabeledFrame:
    image: Array
    people: list[LabeledPerson]
    everyone_labeled: bool


@dataclass(frozen=True)
class Example:
    features: Features
    person: LabeledPerson | None  # None for a background


class ExampleCollector:
    """Each first crop is followed by the crop that the run proposes, as in tracking."""

    def __init__(self, settings: Settings) -> None:
        self._network, self._detector = PoseNetwork(settings), load_detector(settings)
        self._upright_tilt = -math.radians(settings.rotate)

    def observe_frames(self, frames: Iterable[LabeledFrame]) -> list[Example]:
        random, examples = np.random.default_rng(0), []
        for frame in frames:
            for person in frame.people:
                examples += self.observe_person(frame.image, person, random) if person.is_usable else []
            # A person without labeled joints has no box to avoid.
            if frame.everyone_labeled and all(person.is_usable for person in frame.people):
                examples += self.observe_background(frame.image, frame.people, random)
        return examples

    def observe_person(
        self, image: Array, person: LabeledPerson, random: np.random.Generator
    ) -> list[Example]:
        region = perturb_region(self._frame_box(person.box), REGION_NOISE, random)
        return [Example(features, person) for features in self._follow_region(image, region, 2, random)]

    def observe_background(
        self, image: Array, people: list[LabeledPerson], random: np.random.Generator
    ) -> list[Example]:
        """`people` are all that are in `image`. Crops that touch one are left out."""
        size = np.array(image.shape[1::-1])
        boxes = self._detector.detect_boxes(image, Region.enclose_image(size[0], size[1], self._upright_tilt))
        regions = [self._frame_box(box) for box, _ in boxes[:DETECTION_COUNT]]
        for x, y, side in random.uniform((0.1, 0.1, 0.2), (0.9, 0.9, 0.9), (RANDOM_REGION_COUNT, 3)):
            regions.append(Region(x * size[0], y * size[1], side * size.min(), self._upright_tilt))
        occupied = stack_boxes([person.box for person in people])

        def is_empty(region: Region) -> bool:
            box = region.center + np.array([[-0.5], [0.5]]) * region.side
            return compute_coverage(box, occupied) < MAX_BACKGROUND_COVERAGE

        return [
            Example(features, None)
            for region in filter(is_empty, regions)
            for features in self._follow_region(image, region, 3, random)
            if is_empty(features.run.region)
        ]

    def _frame_box(self, box: Array) -> Region:
        return frame_points(box, self._upright_tilt, self._network.input_size)

    def _follow_region(
        self, image: Array, region: Region, run_count: int, random: np.random.Generator
    ) -> Iterator[Features]:
        for _ in range(run_count):
            (run,) = self._network.run_batch([(image, replace(region, mirrored=random.random() < 0.5))])
            pose = estimate_pose(run)
            region = frame_pose(run, pose, self._upright_tilt, self._network.input_size)
            yield Features(run, pose)


def perturb_region(region: Region, noise: Array, random: np.random.Generator) -> Region:
    """`noise` has the standard deviations of x and y in sides, of log(side), and of the tilt in rad."""
    dx, dy, log_scale, tilt = random.normal(0, noise)
    x, y = region.center + region.side * np.array([dx, dy])
    return Region(x, y, region.side * math.exp(log_scale), region.tilt + tilt)
