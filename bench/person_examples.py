"""Collects the runs that the search makes on the detector's boxes, with whether each is on a person."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import datasets
import numpy as np
from augmentation import vary_camera
from score_examples import compute_median_error, find_label_rows, follow_region, load_model

from symtrack_ros.appearance.blazepose.scoring import PoseFeatures
from symtrack_ros.appearance.model import Detection, TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.training.pose_targets import MATCH_ERRORS

MIN_LIMB_NEGATIVE_SIZE = 160  # px per body length, from which a hand can be mistaken for a person
RUN_COUNT = 3  # from each initial crop, each on the region that the previous one predicts


@dataclass(frozen=True)
class PersonExample:
    features: PoseFeatures
    target: float  # 1 if the pose matches a person's labels, 0 if it is wrong or nobody is there


def detect_people(image: Array) -> list[Detection]:
    return load_model().detect(image, Region.enclose_image(*image.shape[1::-1]))


def draw_region(detection: Detection, random: np.random.Generator) -> Region:
    """The detection's own region in half of the cases, else an alternative or one with any tilt."""
    region = Region(detection.x, detection.y, detection.side, detection.tilt)
    if random.random() < 0.5:
        return region
    others = [item for item in detection.alternatives if not isinstance(item, TruncatedRegion)]
    others.append(replace(region, tilt=random.uniform(-math.pi, math.pi)))
    return others[random.integers(len(others))]


def collect_labeled_image(
    image: Array, people: list[tuple[Array, float]], box_count: int, random: np.random.Generator
) -> Iterator[PersonExample]:
    """`people` are the (14, 2) px joints and the sizes. A run that may be on somebody else is left out."""
    detections, labeled = (
        detect_people(image),
        [item for item in people if np.isfinite(item[0][2:, 0]).sum() > 3],
    )
    for detection in detections[:box_count] if labeled else ():
        for features in follow_region(image, draw_region(detection, random), RUN_COUNT, random):
            errors = [compute_median_error(features, xy) / size for xy, size in labeled]
            xy = labeled[np.argmin(errors)][0]
            torso = features.body[[2, 3, 8, 9], :2].mean(axis=0) * features.size
            is_on_labeled = (np.nanmin(xy, axis=0) < torso).all() and (torso < np.nanmax(xy, axis=0)).all()
            if is_on_labeled or min(errors) < MATCH_ERRORS[0]:
                yield PersonExample(features, float(np.interp(min(errors), MATCH_ERRORS, (1, 0))))


def collect_photograph(photograph: datasets.Photograph) -> list[PersonExample]:
    image, random = cv2.imread(str(photograph.path)), np.random.default_rng(photograph.path.stat().st_size)
    box_count = min(len(photograph.people) + 1, 6)
    return [
        example
        for variant in (image, vary_camera(image, random))
        for example in collect_labeled_image(variant, photograph.people, box_count, random)
    ]


def collect_clip(clip: datasets.DatasetClip) -> list[PersonExample]:
    labels, random, examples = read_labels(clip.labels), np.random.default_rng(clip.video.stat().st_size), []
    for index, frame in itertools.islice(enumerate(Source(clip.video).open().frames), 0, None, 6):
        people = [(labels.xy[row], labels.size[row]) for row in find_label_rows(labels, index)]
        image = vary_camera(frame.image, random) if random.random() < 0.4 else frame.image
        examples += collect_labeled_image(image, people, 2, random)
        for xy, size in people:
            examples += collect_limb(image, xy, size, random)
    return examples


def collect_limb(image: Array, xy: Array, size: float, random: np.random.Generator) -> list[PersonExample]:
    """Return the small false bodies that the network finds in a hand, an elbow or a foot of `xy`."""
    centers = xy[[4, 5, 6, 6, 7, 7, 12, 13]]
    centers = centers[is_inside_image(centers, *image.shape[1::-1])]
    if not len(centers) or size < MIN_LIMB_NEGATIVE_SIZE:
        return []
    runs = follow_region(
        image, Region(*random.choice(centers), random.uniform(0.2, 0.6) * size), RUN_COUNT, random
    )
    return [PersonExample(features, 0) for features in runs if features.size < 0.4 * size]


def collect_negatives(path: Path, variant_count: int = 2) -> list[PersonExample]:
    """Return runs on the boxes and on random crops of a photograph without people.

    Degraded copies are included, so that sharpness does not separate the negatives from the positives.
    """
    original, random, examples = cv2.imread(str(path)), np.random.default_rng(path.stat().st_size), []
    for variant in range(variant_count):
        image = vary_camera(original, random) if variant else original
        detections, size = detect_people(image), np.array(image.shape[1::-1])
        regions = [draw_region(detection, random) for detection in detections[:4]]
        for _ in range(4):
            x, y = random.uniform(0.2, 0.8, 2) * size
            regions.append(Region(x, y, random.uniform(0.3, 1) * size.min(), random.normal(0, 0.8)))
        runs = itertools.chain.from_iterable(
            follow_region(image, region, RUN_COUNT, random) for region in regions
        )
        examples += [PersonExample(features, 0) for features in runs]
    return examples


def collect_robot(path: Path) -> list[PersonExample]:
    return collect_negatives(path, variant_count=5)
