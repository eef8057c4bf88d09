import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from synthetic_walk import compute_pose

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.blazepose import features
from symtrack_ros.skeleton import BODY14


def test_embeddings_are_bilinear_samples_clamped_at_the_border():
    random = np.random.default_rng(0)
    feature_map = random.normal(size=(3, 16, 16)).astype(np.float32)
    xy = random.uniform(-0.2, 1.2, (50, 2))
    expected = [
        map_coordinates(plane, xy.T[::-1] * 16 - 0.5, order=1, mode="nearest") for plane in feature_map
    ]
    actual = features.sample_embeddings(feature_map, xy) * features.EMBEDDING_STD
    assert actual == pytest.approx(np.transpose(expected), abs=0.01)


def test_signed_width_is_rotation_invariant_and_negated_by_exchanging_sides():
    body = compute_pose(0).astype(float)
    body[2:4] = body[1] + [[20, 0], [-20, 0]]  # front view: the left shoulder has the larger x
    assert channels.compute_signed_width(body) == pytest.approx(40, rel=0.05)
    assert channels.compute_signed_width(-body) == pytest.approx(channels.compute_signed_width(body))
    assert channels.compute_signed_width(body[BODY14.twins]) == pytest.approx(
        -channels.compute_signed_width(body)
    )
