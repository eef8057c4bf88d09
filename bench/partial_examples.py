"""Collects the training examples of train_partial_scores.py."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import datasets
import numpy as np
import partial_views
from augmentation import degrade_image
from person_examples import detect_people
from score_examples import find_label_rows, follow_region, generate_matching_runs, load_model, matches_label

from symtrack_ros.appearance.blazepose.scoring import PoseFeatures
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source

HAND_LENGTH_AT_1_M = 100  # px in the rendered sequences
MIN_HAND_LENGTH = 35  # px
MIN_WHOLE_PERSON_SIZE = 50  # px
REGION_NOISE = np.array([0.03, 0.04, 0.13, 0.07])  # x and y in sides, log(side), and tilt in rad


@dataclass(frozen=True)
class Example:
    features: PoseFeatures
    content: str  # "view" of `person`; "person" whose head is in view; "limb"; or "empty"
    person: partial_views.LabeledPerson | None = None  # without its image


def get_file_size(source: datasets.DatasetClip | datasets.Photograph) -> int:
    """The size in bytes serves as a random seed."""
    return (source.path if isinstance(source, datasets.Photograph) else source.video).stat().st_size


def draw_facing(random: np.random.Generator) -> tuple[float, float]:
    yaw = random.uniform(-math.pi, math.pi)
    return math.cos(yaw), math.sin(yaw)


def draw_border_region(x: float, side: float, random: np.random.Generator) -> TruncatedRegion:
    """Return a region whose center is near the top border."""
    return TruncatedRegion(
        x, random.uniform(-0.1, 0.3) * side, side, random.normal(0, 0.1), facing=draw_facing(random)
    )


def collect_people(source: datasets.DatasetClip | datasets.Photograph) -> list[Example]:
    """Return examples of truncated views of the people in `source`, and of their arms alone."""
    random, examples = np.random.default_rng(get_file_size(source)), []
    for person in partial_views.generate_people(source):
        side = person.region.side
        for _ in range(3):
            if view := partial_views.truncate_person(person, random):
                labels = replace(view, image=np.empty(0))
                examples += [Example(features, "view", labels) for features in observe_view(view, random)]
        for _ in range(2 if side > 300 else 0):
            if arm := partial_views.crop_to_arm(person, random):
                examples += observe_limb(*arm, side * random.uniform(0.15, 0.45), random)
    return examples


def observe_view(view: partial_views.LabeledPerson, random: np.random.Generator) -> Iterator[PoseFeatures]:
    """Yield runs from a crop such as the search makes, and runs with a mannequin near the true region.

    The mannequin's facing is mostly random, so that the facing score cannot rely on it.
    """
    region, joints = view.region, view.xy[is_inside_image(view.xy, *view.image.shape[1::-1])]
    if len(joints) < 2:
        return
    x, y = joints.mean(axis=0) + random.normal(0, 0.05 * region.side, 2)
    yield from follow_region(view.image, Region(x, y, region.side * random.uniform(0.45, 1.1)), 2, random)
    for noise_scale in (0.4, 1, 1.8):
        dx, dy, log_scale, tilt = random.normal(0, noise_scale * REGION_NOISE)
        facing = tuple(view.facing) if noise_scale < 1 and random.random() < 0.5 else draw_facing(random)
        x, y = region.center + region.side * np.array([dx, dy])
        side, tilt = region.side * math.exp(log_scale), tilt + random.random() * region.tilt
        yield from follow_region(view.image, TruncatedRegion(x, y, side, tilt, facing=facing), 1, random)


def observe_limb(image: Array, point: Array, side: float, random: np.random.Generator) -> list[Example]:
    """Return the false bodies that the network finds in a crop of `side` px around `point`."""
    tilt = random.uniform(-math.pi, math.pi) * (random.random() < 0.6)
    runs = [
        *follow_region(image, Region(*point, side, tilt), 4, random),
        *follow_region(image, draw_border_region(point[0], side * random.uniform(1, 3), random), 1, random),
    ]
    return [Example(features, "limb") for features in runs]


def collect_hand(hand: tuple[Path, Array]) -> list[Example]:
    """Crop to the hand's surroundings, which removes most of its owner."""
    path, box = hand
    random, length, examples = np.random.default_rng(path.stat().st_size), np.ptp(box, axis=0).max(), []
    for _ in range(4):
        (left, top), (right, bottom) = np.maximum(
            box + random.uniform(0.1, 0.5, (2, 2)) * [[-length], [length]], 0
        ).astype(int)
        image, center = cv2.imread(str(path))[top:bottom, left:right], box.mean(axis=0) - (left, top)
        examples += observe_limb(image, center, length * random.uniform(1, 2.2), random)
    return examples


def collect_table_hands(clip: datasets.DatasetClip) -> list[Example]:
    """`clip` shows only hands and forearms."""
    labels, random, examples = read_labels(clip.labels), np.random.default_rng(0), []
    for index, frame in enumerate(Source(clip.video).open().frames):
        for wrist in labels.xy[find_label_rows(labels, index), 6:8].reshape(-1, 2):
            if np.isfinite(wrist).all():
                point = wrist + random.normal((0, 40), 25)
                examples += observe_limb(frame.image, point, random.uniform(130, 330), random)
    return examples


def mine_table_hands(clip: datasets.DatasetClip) -> list[Example]:
    """Return the runs that the current scores lead to from the detector's boxes: two arms resemble legs."""
    model, examples = load_model(), []
    for frame in itertools.islice(Source(clip.video).open().frames, 0, None, 3):
        for detection in detect_people(frame.image)[:1]:
            for start in (detection, *detection.alternatives[:2]):
                examples += [Example(run, "limb") for run in model.record_track(frame.image, start, 4)]
    return examples


def collect_empty_scene(photograph: Path) -> list[Example]:
    image, random = (
        cv2.resize(cv2.imread(str(photograph)), (640, 480)),
        np.random.default_rng(photograph.stat().st_size),
    )
    runs: list[PoseFeatures] = []
    for _ in range(4):
        view, x, side = image[random.integers(300) :], random.uniform(50, 590), random.uniform(150, 500)
        runs += follow_region(view, Region(x, side * random.uniform(0.1, 0.5), side), 2, random)
        for x in random.uniform(50, 590, 3):
            runs += follow_region(view, draw_border_region(x, random.uniform(200, 900), random), 1, random)
    return [Example(features, "empty") for features in runs]


def collect_located_people(clip: datasets.DatasetClip) -> list[Example]:
    """Return the search's runs that match a label. Unlike the views, they include difficult poses."""
    runs = generate_matching_runs(clip, 14)
    return [Example(features, "person") for features in runs]


def collect_whole_people(source: datasets.DatasetClip | datasets.Photograph) -> list[Example]:
    """Return runs on people in any pose whose head is in the image, mostly near its top border."""
    random, examples = np.random.default_rng([2, get_file_size(source)]), []
    for image, xy, size, _ in partial_views.generate_labels(source):
        if size < MIN_WHOLE_PERSON_SIZE or np.isfinite(xy[2:, 0]).sum() < 8 or np.isnan(xy[2:4]).any():
            continue
        low, high = np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)
        torso_length = np.nan_to_num(math.dist(xy[2:4].mean(axis=0), xy[8:10].mean(axis=0)), nan=size / 2)
        head_row = xy[0, 1] if np.isfinite(xy[0, 1]) else xy[2:4, 1].mean() - 0.5 * torso_length
        for _ in range(2 if head_row > 0.05 * size else 0):
            top = max(0, round(min(head_row, low[1]) - random.uniform(0.08, 0.3) * size))
            view = degrade_image(image[top:], random.uniform(0.4, 1), random)
            x, y = (low + high) / 2 + random.normal((0, -top), 0.1 * size)
            start = Region(x, y, size * random.uniform(1.1, 2), random.normal(0, 0.3))
            runs = follow_region(view, start, 2, random)
            examples += [Example(run, "person") for run in runs if matches_label(run, xy - (0, top), size)]
    return examples


def mine_people(source: datasets.DatasetClip | datasets.Photograph) -> list[Example]:
    """Return the runs that the current scores lead to, from a crop of a person and from a wrong one."""
    random, examples = np.random.default_rng([1, get_file_size(source)]), []
    for person in partial_views.generate_people(source):
        if view := partial_views.truncate_person(person, random):
            side, width = view.region.side, view.image.shape[1]
            starts = [Region(view.region.x, max(view.region.y, 0.2 * side), side * random.uniform(0.45, 1.1))]
            if isinstance(source, datasets.DatasetClip):  # a photograph often has other people
                starts.append(
                    draw_border_region(random.uniform(0, width), side * random.uniform(0.5, 2), random)
                )
            runs = [run for start in starts for run in load_model().record_track(view.image, start, 5)]
            examples += [Example(run, "view", replace(view, image=np.empty(0))) for run in runs]
        if person.region.side > 300 and (arm := partial_views.crop_to_arm(person, random)):
            start = draw_border_region(arm[1][0], person.region.side * random.uniform(0.3, 0.8), random)
            examples += [Example(run, "limb") for run in load_model().record_track(arm[0], start, 5)]
    return examples


def mine_empty_scene(photograph: Path) -> list[Example]:
    """Return the runs that the current scores lead to, from regions at the top border."""
    image, random = cv2.imread(str(photograph)), np.random.default_rng([1, photograph.stat().st_size])
    height, width = image.shape[:2]
    examples = []
    for _ in range(8):
        side = random.uniform(0.4, 2.5) * height
        start = draw_border_region(random.uniform(0, width), side, random).translate_center(
            np.array([0, 0.05 * side])
        )
        runs = load_model().record_track(image[random.integers(height // 2) :], start, 6)
        examples += [Example(run, "empty") for run in runs]
    return examples


def mine_hands(clip: datasets.DatasetClip) -> list[Example]:
    """Return the runs that take a hand at the top border for the lower part of a small person."""
    labels, random, examples = read_labels(clip.labels), np.random.default_rng(clip.video.stat().st_size), []
    for index, frame in itertools.islice(enumerate(Source(clip.video).open().frames), 0, None, 2):
        for row in find_label_rows(labels, index):
            wrist = random.integers(6, 8)
            (x, y), length = labels.xy[row, wrist], HAND_LENGTH_AT_1_M / labels.xyz[row, wrist, 2]
            if not length > MIN_HAND_LENGTH:
                continue
            image = frame.image[max(0, round(y - random.uniform(0.1, 1) * length)) :]
            for start in (
                Region(x, length, 2 * length),
                draw_border_region(x, random.uniform(2, 4) * length, random),
            ):
                runs = load_model().record_track(image, start, 4)
                examples += [Example(run, "limb") for run in runs if run.size < 4.5 * length]  # a body has 9
    return examples
