import math
from collections import defaultdict

import numpy as np
import pytest
from builders import (
    JOINT_INDEX,
    POSE,
    build_annotation,
    build_coco,
    build_person,
    build_skeletons,
    save_labels,
)

from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.evaluation.postures import POSTURES, classify_postures
from symtrack_ros.evaluation.recall_metrics import compute_recall_metrics, count_recall_metrics

SIDES = ("left", "right")


def build_pose(torso, thigh, shin, unlabeled=()):
    """A person in profile. Each angle is in degrees from straight down, going from the head to the feet."""
    xy, position = POSE.copy(), np.array([100.0, 100])
    for joint, length, angle in (
        ("shoulder", 0, 0),
        ("hip", 30, torso),
        ("knee", 24, thigh),
        ("ankle", 24, shin),
    ):
        position = position + length * np.array(
            [math.sin(math.radians(angle)), math.cos(math.radians(angle))]
        )
        for side in SIDES:
            xy[JOINT_INDEX[f"{side}_{joint}"]] = position
    xy[[index for name, index in JOINT_INDEX.items() if name.endswith(unlabeled)]] = np.nan
    return xy


EXAMPLES = {
    "standing": (build_pose(0, 0, 0), "upright"),
    "one side without ankles": (build_pose(0, 20, 0, ("left_hip", "left_knee", "ankle")), "upright"),
    "on a chair": (build_pose(0, 90, 0), "sitting_or_crouching"),
    "on the floor": (build_pose(0, 90, 90), "sitting_or_crouching"),
    "deep crouch": (build_pose(-70, 95, -35), "sitting_or_crouching"),
    "leaning": (build_pose(-40, 0, 0), "bent"),
    "touching the floor": (build_pose(-120, 0, 0), "bent"),
    "flat": (build_pose(90, 90, 90), "lying"),
    "flat without ankles": (build_pose(-90, -90, 0, ("ankle",)), "lying"),
    "knees raised": (build_pose(90, 140, 40), "lying"),
    "no knees": (build_pose(0, 0, 0, ("knee", "ankle")), "truncated"),
    "no shoulders": (build_pose(0, 0, 0, ("shoulder",)), "truncated"),
}


def to_input_pixels(xy, rotate):
    """Turn `xy` counterclockwise, so that a clockwise turn by `rotate` degrees makes it upright."""
    for _ in range(rotate // 90):
        xy = np.stack([xy[..., 1], 500 - xy[..., 0]], axis=-1)  # the top edge becomes the left edge
    return xy


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(("xy", "expected"), EXAMPLES.values(), ids=EXAMPLES)
def test_posture_is_classified_in_the_upright_image(xy, expected, rotate):
    assert POSTURES[classify_postures(to_input_pixels(xy, rotate)[None], rotate)[0]] == expected


def classify_by_brute_force(xy):
    shoulders, hips, knees, ankles = (
        [complex(*point) for side in SIDES if np.isfinite(point := xy[JOINT_INDEX[f"{side}_{name}"]]).all()]
        for name in ("shoulder", "hip", "knee", "ankle")
    )
    if not (shoulders and hips and knees):
        return "truncated"
    torso, axis = (np.mean(points) - np.mean(shoulders) for points in (hips, ankles or knees))
    if torso.imag < abs(torso) / 2 and axis.imag < abs(axis) / 2:
        return "lying"
    if max(knee.imag for knee in knees) - np.mean(hips).imag < abs(torso) / 2:
        return "sitting_or_crouching"
    return "bent" if torso.imag < abs(torso) * math.sqrt(3) / 2 else "upright"


def find_size_bin(size, height):
    if height is None:
        return "unknown"
    limits = {"0-15%": 15, "15-25%": 25, "25-50%": 50, "50-75%": 75, "75%+": math.inf}
    return next(name for name, limit in limits.items() if 100 * size < limit * height)


@pytest.mark.parametrize("seed", range(12))
def test_recall_pooled_over_clips_matches_brute_force(tmp_path, seed):
    rng, rotate, counts = np.random.default_rng(seed), 90 * (seed % 4), Counts()
    outcomes = {"recall_by_size": defaultdict(list), "recall_by_posture": defaultdict(list)}
    for input_size in ((800, 200), None):
        tree, frames = build_coco(40, []), []
        for frame, image in enumerate(tree["images"]):
            xy = build_pose(*rng.normal(0, 60, 3)) + rng.normal(0, 4, (14, 2))
            xy[3:][rng.random(11) < 0.2] = np.nan
            size, is_found, image_size = 10 * int(rng.integers(1, 40)), rng.random() < 0.6, input_size
            if rng.random() < 0.7:
                image["width"], image["height"] = image_size = 600, 400
            input_xy = to_input_pixels(xy, rotate)
            flags = 2 * np.isfinite(xy[:, 0])
            tree["annotations"].append(
                build_annotation(frame, np.nan_to_num(input_xy), flags, bbox=[0, 0, 5, size])
            )
            frames.append(build_person(input_xy) if is_found else ())
            height = image_size and image_size[rotate in (0, 180)]
            outcomes["recall_by_size"][find_size_bin(size, height)].append(is_found)
            outcomes["recall_by_posture"][classify_by_brute_force(xy)].append(is_found)
        match = match_people(save_labels(tmp_path, tree), PoseTable.from_results(build_skeletons(*frames)))
        counts += count_recall_metrics(match, rotate, input_size)
    assert compute_recall_metrics(counts) == {
        key: {
            name: {"labelled_people": len(found), "found": pytest.approx(100 * np.mean(found), abs=1e-4)}
            for name, found in bins.items()
        }
        for key, bins in outcomes.items()
    }
