import runpy
from pathlib import Path

import numpy as np

from symtrack_ros.io.labels.coco import read_labels

find_target = runpy.run_path(Path(__file__).parents[2] / "examples" / "pointing.py")["find_target"]


def test_the_target_is_where_the_labeled_ray_meets_the_plane(data, track_close_clip):
    records, errors = track_close_clip("point", "depth"), []
    labels = read_labels(data / "close" / "point" / "labels.json").hands
    for label in (item for item in labels if np.isfinite(item.pointing_at).all()):
        hands, ray = records[label.image_index].hands, label.pointing_at - label.xyz[8]
        if target := find_target(hands, np.append(ray, -ray @ label.pointing_at)):
            errors.append(np.linalg.norm(target.xyz - label.pointing_at) / target.std)
        assert not find_target(hands, np.append(ray, -ray @ (label.xyz[8] - ray)))  # behind the finger
    assert len(errors) > 50 and max(errors) < 3


def test_there_is_no_target_without_a_pointing_hand(track_close_clip):
    assert not any(
        find_target(r.hands, np.array([0, 1.0, 0, -1])) for r in track_close_clip("close_handover", "depth")
    )
