"""Generates the training images of people who are partly in view, by cropping labeled images."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import datasets
import numpy as np
from augmentation import degrade_image
from score_examples import compute_errors, find_label_rows, load_model, locate_person

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.skeleton import BODY14

MIN_PERSON_SIZE = 90  # px
MIN_VIEW_SIDE = 32  # px
DEPTH_GAIN = 0.5  # the network exaggerates differences in depth


@dataclass(frozen=True)
class LabeledPerson:
    image: Array
    xy: Array  # (14, 2) px: the labels, or where there is none the network's estimate on the whole image
    region: Region  # the network's on the whole image
    facing: Array  # (2,) as in `TruncatedRegion`

    def crop_view(self, left: int, top: int, right: int, bottom: int) -> "LabeledPerson":
        image, shift = self.image[top:bottom, left:right], -np.array([left, top])
        return LabeledPerson(image, self.xy + shift, self.region.translate_center(shift), self.facing)


def generate_people(source: datasets.DatasetClip | datasets.Photograph) -> Iterator[LabeledPerson]:
    """Yield the people of some frames of `source` whom the network locates correctly on the whole image."""
    for image, xy, size, _ in generate_labels(source):
        if size < MIN_PERSON_SIZE or np.isfinite(xy[2:, 0]).sum() < 6:
            continue
        x, y = np.nanmean(xy[8:10], axis=0) if np.isfinite(xy[8:10]).any() else np.nanmean(xy, axis=0)
        region = Region(x, y, 1.6 * size)
        for _ in range(3):
            features = load_model().extract_features(image, region)
            region = features.next_region
        errors = compute_errors(features, xy)[:, 2:]
        if np.nanmedian(np.fmin(*errors)) > 0.04 or np.nanmax(np.fmin(*errors)) > 0.2:
            continue
        body = features.body[BODY14.twins] if np.nansum(errors[0] - errors[1]) > 0 else features.body
        joints = np.where(np.isnan(xy), body[:, :2] * features.size, xy)
        joints[:2] = body[:2, :2] * features.size  # the datasets define the head and the neck differently
        across = body[2] - body[3] + body[8] - body[9]
        facing = np.array(
            [across[:2] @ (math.cos(region.tilt), math.sin(region.tilt)), DEPTH_GAIN * across[2]]
        )
        yield LabeledPerson(image, joints, region, facing / np.hypot(*facing))


def generate_labels(
    source: datasets.DatasetClip | datasets.Photograph, stride: int = 12
) -> Iterator[tuple[Array, Array, float, Array]]:
    """Yield the image, the (14, 2) px joints, the px size and the (14,) visibility of each labeled person.

    A clip is sampled at every `stride`-th frame, a rendered one twice as densely. Sides that the labels
    do not know are the network's.
    """
    if isinstance(source, datasets.Photograph):
        image = cv2.imread(str(source.path))
        for index, (xy, size) in enumerate(source.people):
            if not source.has_true_sides:
                features = load_model().extract_features(image, locate_person(image, xy, size))
                errors, crossed_errors = compute_errors(features, xy)
                xy = xy[BODY14.twins] if np.nansum(errors - crossed_errors) > 0 else xy
            yield image, xy, size, source.get_visibility(index)
        return
    labels, stride = (
        read_labels(source.labels),
        stride // (2 if source.set_name in ("rendered", "close") else 1),
    )
    for index, frame in itertools.islice(enumerate(Source(source.video).open().frames), 2, None, stride):
        for row in find_label_rows(labels, index):
            yield frame.image, labels.xy[row], labels.size[row], labels.visible_fraction[row]


def truncate_person(person: LabeledPerson, random: np.random.Generator) -> LabeledPerson | None:
    """Remove the rows above the hips, the neck, the head or a random row, and sometimes the legs."""
    head, neck, hips, knees = (person.xy[joints, 1].mean() for joints in (0, 1, [8, 9], [10, 11]))
    side, (height, width) = person.region.side, person.image.shape[:2]
    rows = [
        hips - 0.04 * side,
        neck - 0.01 * side,
        head - 0.05 * side,
        random.uniform(*sorted((head, knees))),
    ]
    top = max(0, round(random.choice(rows, p=(0.35, 0.2, 0.2, 0.25)) + random.normal(0, 0.025) * side))
    if top < (neck + hips) / 2 and random.random() < 0.4:
        height = min(height, round(hips + random.uniform(-0.03, 0.15) * side))
    if height - top < max(MIN_VIEW_SIDE, 0.15 * side):
        return None
    view = person.crop_view(0, top, width, height)
    if random.random() < 0.3:
        view = replace(view, image=degrade_image(view.image, random.uniform(0.5, 1), random))
    return view


def crop_to_arm(person: LabeledPerson, random: np.random.Generator) -> tuple[Array, Array] | None:
    """Return a view of one arm without the head or the middle of the torso, and a point on that arm."""
    shoulder, elbow, wrist = person.xy[2 + random.integers(2) : 8 : 2]
    trunk_x, side = person.xy[[0, 1, 8, 9], 0], person.region.side
    margin = random.uniform(0.02, 0.07) * side
    left, right = (
        (trunk_x.max() + margin, np.inf) if wrist[0] > trunk_x.mean() else (0, trunk_x.min() - margin)
    )
    low = np.maximum([left, min(shoulder[1], wrist[1]) - random.uniform(0.03, 0.15) * side], 0)
    high = np.minimum(
        [right, max(elbow[1], wrist[1]) + random.uniform(0.1, 0.2) * side], person.image.shape[1::-1]
    )
    point = wrist + random.uniform(-0.8, 0.5) * (wrist - elbow)
    if (high - low).min() < MIN_VIEW_SIDE or (point < low).any() or (point > high).any():
        return None
    return person.crop_view(*low.astype(int), *high.astype(int)).image, point - low


def list_hand_photographs(split: int) -> list[tuple[Path, Array]]:
    """Return the image and the (2, 2) px box of each hand in alternate photographs."""
    directory = datasets.DATA / "hand_shapes"
    labels = sorted(json.loads((directory / "labels.json").read_text()).items())[split::2]
    return [
        (directory / "images" / name, np.reshape(hand["box"], (2, 2)))
        for name, hands in labels
        for hand in hands
    ]
