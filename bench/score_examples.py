"""Collects the training examples of train_scores.py, from labeled clips and images without people."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from unittest import mock

import cv2
import datasets
import numpy as np
from augmentation import augment_image, blur_face

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.appearance.blazepose.network import LandmarkNetwork
from symtrack_ros.appearance.blazepose.scoring import PoseFeatures
from symtrack_ros.appearance.blazepose.variants import VARIANTS, Variant
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings, load
from symtrack_ros.evaluation import baselines
from symtrack_ros.evaluation.matching import FOUND_THRESHOLD, match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import Labels, read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.people.track_manager import TrackManager
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.tracking import stage as tracking_stage
from symtrack_ros.tracking.publishing import CONFIDENCE_FEATURE_COUNT, SkeletonEstimate
from symtrack_ros.training.pose_examples import perturb_region
from symtrack_ros.training.pose_targets import assign_sides, compute_joint_errors

APPEARANCE_VARIABLE = "SYMTRACK_TRAINED_APPEARANCE"  # in the environment, which worker processes inherit
MIN_STRENGTH = 0.02  # at which a recorded track continues
MAX_MEDIAN_ERROR = 0.1  # body lengths, up to which a run is on the labeled person
MIN_PHOTOGRAPH_SIZE, MIN_PHOTOGRAPH_JOINTS = 60, 6  # px and labeled limb joints of a person who is used
PHOTOGRAPH_VARIANT_COUNT = 14
ANONYMIZED_VARIANT = 3  # of a clip: every face is blurred, which must not be taken for the back of a head
REGION_NOISE = np.array([0.03, 0.03, 0.08, 0.1])  # x and y in sides, log(side), and tilt in rad


@dataclass(frozen=True)
class PoseExample:
    features: PoseFeatures
    xy: Array  # (14, 2) px: the labels, with each joint group's sides assigned as the network has them
    visibility: Array  # (14,) the visible fraction; NaN where not labeled
    exchange_gain: Array  # (3,) body lengths by which exchanging its sides reduces each joint group's error
    signed_width: float  # of the labels; see `channels.compute_signed_width`


class RecordingNetwork(LandmarkNetwork):
    def __init__(self, variant: Variant) -> None:
        super().__init__(variant, Settings())
        self.runs: deque[PoseFeatures] = deque(maxlen=64)  # more than the runs of one frame

    def extract_features(self, crops: Sequence[tuple[Array, Region]]) -> list[PoseFeatures]:
        poses = super().extract_features(crops)
        self.runs += poses
        return poses


class RecordingBlazePose(BlazePose):
    """Records the features of each run of the landmark network."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(Settings())
        self._network = network = RecordingNetwork(variant)
        self._recorded = network.runs

    def record_track(self, image: Array, region: Region, max_step_count: int) -> Iterator[PoseFeatures]:
        """Yield each run while the model follows its own regions, as it does for a tentative track."""
        for step in range(max_step_count):
            self._recorded.clear()
            observation = self.observe(image, replace(region, mirrored=bool(step % 2)))
            yield from self._recorded
            if observation.strength < MIN_STRENGTH:
                return
            region = observation.region

    def record_search(self, frames: Iterable[Any]) -> Iterator[tuple[int, PoseFeatures]]:
        """Search `frames` with low thresholds, and yield the frame index of each run without a mannequin."""
        settings = load(None, [f"people.{name}_strength={MIN_STRENGTH}" for name in ("try", "keep")])
        track_manager = TrackManager(self, settings, 1)
        for index, frame in enumerate(frames):
            self._recorded.clear()
            track_manager.update(frame, {frame.stamp: frame}.get, False, Obstructions())
            yield from ((index, run) for run in self._recorded if not isinstance(run.region, TruncatedRegion))


@cache
def load_model() -> RecordingBlazePose:
    cv2.setNumThreads(1)
    return RecordingBlazePose(get_variant())


def get_variant() -> Variant:
    """Return the network whose scores are being trained."""
    return VARIANTS[os.environ.get(APPEARANCE_VARIABLE, "blazepose")]


def follow_region(
    image: Array, region: Region, run_count: int, random: np.random.Generator
) -> Iterator[PoseFeatures]:
    """Run the network on `region`, and then on its own next regions."""
    for _ in range(run_count):
        features = load_model().extract_features(image, replace(region, mirrored=random.random() < 0.5))
        region = features.next_region
        yield features


def collect_pose_examples(clip: datasets.DatasetClip) -> list[PoseExample]:
    passes: tuple[tuple[int, int], ...] = (
        ((1, 0), (2, 1), (2, 2)) if clip.set_name == "rendered" else ((3, 0), (4, 1), (4, 2))
    )
    passes += ((6, ANONYMIZED_VARIANT),)
    return [example for stride, variant in passes for example in track_labeled_people(clip, stride, variant)]


def track_labeled_people(clip: datasets.DatasetClip, stride: int, variant: int) -> Iterator[PoseExample]:
    """Track each labeled person in every `stride`-th frame, starting from a crop around the label.

    `variant` 0 uses the original images. Other values seed the augmentation and offset the frames.
    """
    labels, random = read_labels(clip.labels), np.random.default_rng([variant, clip.video.stat().st_size])
    model = load_model()
    regions: dict[int, Region] = {}
    for index, frame in enumerate(Source(clip.video).open().frames):
        for row in find_label_rows(labels, index) if index % stride == variant % stride else ():
            image, xy, visibility, track = (
                frame.image,
                labels.xy[row],
                labels.visible_fraction[row],
                labels.track_id[row],
            )
            if np.isnan(xy[2:]).all():
                continue
            if variant == ANONYMIZED_VARIANT:
                image = blur_face(image, xy) if np.isfinite(xy[0, 0]) else image
            elif variant:
                image, visibility = augment_image(image, xy, visibility, random)
            region = regions.pop(track, None) or locate_person(image, xy, labels.size[row])
            features = model.extract_features(image, replace(region, mirrored=bool(index // stride % 2)))
            if example := build_example(features, xy, visibility):
                regions[track] = features.next_region
                yield example


def collect_photograph_examples(photograph: datasets.Photograph) -> list[PoseExample]:
    """Return runs on each person: two on the original image, and the others on augmented ones."""
    original, examples = cv2.imread(str(photograph.path)), []
    random = np.random.default_rng(photograph.path.stat().st_size)
    for index, (xy, size) in enumerate(photograph.people):
        if size < MIN_PHOTOGRAPH_SIZE or np.isfinite(xy[2:, 0]).sum() < MIN_PHOTOGRAPH_JOINTS:
            continue
        region = locate_person(original, xy, size)
        for variant in range(PHOTOGRAPH_VARIANT_COUNT):
            image, visibility = original, photograph.get_visibility(index)
            if variant >= 2:
                image, visibility = augment_image(image, xy, visibility, random)
            crop = replace(perturb_region(region, REGION_NOISE, random), mirrored=bool(variant % 2))
            examples.append(build_example(load_model().extract_features(image, crop), xy, visibility))
    unknown_sides = {} if photograph.has_true_sides else {"exchange_gain": np.zeros(3), "signed_width": 0.0}
    return [replace(example, **unknown_sides) for example in examples if example]


def locate_person(image: Array, xy: Array, size: float) -> Region:
    """Return the network's own crop for the person with the (14, 2) px labels `xy` and of `size` px."""
    x, y = (np.nanmin(xy, axis=0) + np.nanmax(xy, axis=0)) / 2
    return load_model().extract_features(image, Region(x, y, 1.6 * size)).next_region


def build_example(features: PoseFeatures, xy: Array, visibility: Array) -> PoseExample | None:
    """Return None if the run is not on the person with the labels `xy` and `visibility`."""
    errors = compute_errors(features, xy)
    if np.nanmedian(np.fmin(*errors)) >= MAX_MEDIAN_ERROR:
        return None
    gain, joints = assign_sides(errors)
    body = np.where(np.isnan(xy), features.body[:, :2], xy / features.size)
    return PoseExample(features, xy[joints], visibility[joints], gain, channels.compute_signed_width(body))


def find_label_rows(labels: Labels, frame_index: int) -> Array:
    return np.flatnonzero(
        np.array([image.frame for image in labels.images])[labels.image_index] == frame_index
    )


def compute_errors(features: PoseFeatures, xy: Array) -> Array:
    """Return (2, 14) distances in body lengths to the labels `xy`: as labeled, and with sides exchanged."""
    return compute_joint_errors(features.body, xy, features.size)


def generate_matching_runs(clip: datasets.DatasetClip, frame_count: int | None) -> Iterator[PoseFeatures]:
    """Search the first `frame_count` frames, and yield the runs without a mannequin that match a label."""
    labels, frames = read_labels(clip.labels), itertools.islice(Source(clip.video).open().frames, frame_count)
    for index, features in load_model().record_search(frames):
        for row in find_label_rows(labels, index):
            if matches_label(features, labels.xy[row], labels.size[row]):
                yield features


def matches_label(features: PoseFeatures, xy: Array, size: float) -> bool:
    """Whether the run counts as finding the person of the (14, 2) px labels `xy` and of `size` px."""
    return compute_median_error(features, xy) < FOUND_THRESHOLD * size


def compute_median_error(features: PoseFeatures, xy: Array) -> float:
    """Return px over the limb joints, each taking the nearer of its label in `xy` and its twin's."""
    return float(np.nanmedian(np.fmin(*compute_errors(features, xy))[2:]) * features.size)


@cache
def load_stage(assignments: tuple[str, ...]) -> ProposalStage:
    return ProposalStage(load(None, assignments))


def collect_confidence_examples(
    clip: datasets.DatasetClip, assignments: tuple[str, ...] = ()
) -> list[tuple[Array, Array]]:
    """Return the features of matched people's limb joints, and whether each is within 0.1 of the size."""
    build_people = tracking_stage.build_people
    features_by_person: dict[int, Array] = {}
    stage = load_stage(assignments)
    stage.reset(1)
    proposals = list(map(stage.update, Source(clip.video).open().frames))

    def record_features(estimates: list[SkeletonEstimate], *image_size: int) -> Any:
        people = build_people(estimates, *image_size)
        features_by_person.update(
            (id(person), estimate.confidence_features)
            for person, estimate in zip(people, estimates, strict=True)
        )
        return people

    with mock.patch.object(tracking_stage, "build_people", record_features):
        results = baselines.run_tracker(proposals, stage.settings)
    rows = np.reshape(
        [features_by_person[id(person)] for result in results for person in result.people],
        (-1, 14, CONFIDENCE_FEATURE_COUNT),
    )
    matched = match_people(read_labels(clip.labels), PoseTable.from_results(results))
    matched = matched.select_rows(matched.found)
    return [(rows[matched.row][matched.scored], matched.error[matched.scored] <= 0.1)]
