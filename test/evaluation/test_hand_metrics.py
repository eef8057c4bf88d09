import json
from dataclasses import replace

import numpy as np
import pytest

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.hand_metrics import compute_hand_metrics, count_hand_metrics
from symtrack_ros.hands.model import REST_POINTS
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.results import DepthSource, Hand, Hands, HandShape
from symtrack_ros.skeleton import JointState

XYZ = 0.09 * REST_POINTS * (1, 1, 0) + (0, 0, 1)
XY = 500 * XYZ[:, :2] + 200  # a pixel is 2 mm
TRUE_HAND = Hand(
    *(1, None, "right", JointState.VISIBLE, 1.0, HandShape.POINTING, XY, np.zeros(21, bool)),
    *(DepthSource.MEASURED, XYZ, np.eye(3), np.zeros(3), 1e-4 * np.eye(6), np.array([0, 1.0, 0]), 0.1),
)
LABEL = {
    "keypoints": np.column_stack([XY, np.full(21, 2)]).ravel().tolist(),
    "keypoints_3d": XYZ.ravel().tolist(),
    "palm_normal": [0, 1, 1],
    "shape": "pointing",
}


def score_hands(directory, hands, label=LABEL, side="right"):
    annotation = {"image_id": 1, "category_id": 1, "hands": {side: label}}
    tree = {
        "categories": [{"id": 1, "keypoints": ["left_wrist"]}],
        "images": [{"id": 1, "frame_id": 0}],
        "annotations": [annotation | {"pointing_at": (XYZ[8] + (1, 3**0.5, 0)).tolist()}],
    }
    (directory / "labels.json").write_text(json.dumps(tree))
    counts = count_hand_metrics(read_labels(directory / "labels.json"), [Hands(0, hands)], np.zeros(1))
    return compute_hand_metrics(counts)


def test_errors_are_in_centimeters_and_degrees(tmp_path):
    metrics = score_hands(tmp_path, [replace(TRUE_HAND, xyz=XYZ + np.array([0, 0, 0.03]))])
    assert (metrics["palm_error_cm"], metrics["normal_error_deg"], metrics["inside_95"]) == (3, 45, 0)
    assert score_hands(tmp_path, [TRUE_HAND])["pointing_error_deg"] == 30


@pytest.mark.parametrize(
    ("changes", "found", "false"),
    [
        ({"xy": XY + np.array([19, 0])}, 100, 0),
        ({"xy": XY + np.array([21, 0])}, 0, 0),
        ({"xy": XY + np.array([41, 0]), "xyz": XYZ * np.nan}, 0, 100),
        ({"side": "left"}, 0, 100),
        ({"state": JointState.OCCLUDED}, 0, 0),
    ],
)
def test_found_and_false_follow_the_side_the_state_and_the_distance(tmp_path, changes, found, false):
    for label in (LABEL, LABEL | {"keypoints_3d": None}):
        metrics = score_hands(tmp_path, [replace(TRUE_HAND, **changes)], label)
        assert (metrics["found"], metrics["shape_right"], metrics["false"]) == (found, found, false)


def test_an_invalid_hand_label_is_named(tmp_path):
    with pytest.raises(InputError, match="keypoints of a hand has 3 numbers, expected 63"):
        score_hands(tmp_path, [], {"keypoints": [1, 2, 2]})
    with pytest.raises(InputError, match="'both', expected left or right"):
        score_hands(tmp_path, [], side="both")
