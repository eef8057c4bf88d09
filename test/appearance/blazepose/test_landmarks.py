import math
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from symtrack_ros.appearance.blazepose.body_circle import compute_body_region
from symtrack_ros.appearance.blazepose.landmarks import (
    decode_landmarks,
    transform_to_image,
)
from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.appearance.blazepose.variants import FULL
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source


def build_outputs(circle):
    """Return network outputs with the (2, 2) `circle`, in which each channel's values equal its index."""
    rows = np.repeat(np.arange(20, dtype=np.float32)[:, None], 5, axis=1)
    rows[14:16, :2] = circle
    maps = np.broadcast_to(np.arange(28, dtype=np.float32)[:, None, None], (28, 64, 64))
    feature_maps = map(np.zeros, (FULL.feature_map_shape, FULL.coarse_map_shape, FULL.summary_map_shape))
    return [rows.ravel(), np.array([0.75], np.float32), maps, *feature_maps]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("side", "tilt"), [(256, 0), (120, 0.7), (400, -2.5)])
def test_point_in_the_resampled_crop_maps_back_to_its_image_position(side, tilt, mirrored):
    region, position = Region(210.3, 190.6, side, tilt, mirrored), (231.4, 172.8)
    y, x = np.indices((400, 400))
    image = np.exp(-((x - position[0]) ** 2 + (y - position[1]) ** 2) / 18).astype(np.float32)
    crop = region.crop_image(image, 256)
    pixel_centers = np.indices(crop.shape)[::-1] + 0.5  # the network measures from the crop's corner
    centroid = (pixel_centers * crop).sum(axis=(1, 2)) / crop.sum()
    assert transform_to_image(centroid, region) == pytest.approx(position, abs=0.05)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("tilt", [0, 0.6, -2])
def test_next_region_encloses_the_circle_landmarks(tilt, mirrored):
    """The circle's center is (+10, +20) px from the crop's, and its top (+30, -40) px from its center."""
    outputs = build_outputs([(138, 148), (168, 108)])
    region = decode_landmarks(outputs, Region(300, 200, 512, tilt, mirrored), FULL).next_region
    x_sign = -1 if mirrored else 1
    center = 300 + 200j + 2 * (10 * x_sign + 20j) * np.exp(1j * tilt)  # 2 image px per crop px
    expected = center.real, center.imag, 1.25 * 2 * 100, tilt + math.atan2(30 * x_sign, 40)
    assert (region.x, region.y, region.side, region.tilt) == pytest.approx(expected, abs=1e-3)
    assert not region.mirrored


def test_degenerate_circle_gives_a_region_of_positive_size():
    assert compute_body_region(np.full((2, 2), 7.0)) == Region(7, 7, 2.5, 0)


@pytest.mark.parametrize(
    ("mirrored", "expected"),
    [(False, list(range(14))), (True, [1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12])],
)
def test_sides_are_exchanged_only_in_a_mirrored_crop(mirrored, expected):
    landmarks = decode_landmarks(build_outputs([(128, 128), (128, 28)]), Region(0, 0, 256, 0, mirrored), FULL)
    assert landmarks.points.T.tolist() == [expected] * 5
    assert landmarks.heat_maps[:, 0, 0].tolist() == expected
    assert (landmarks.visibility_maps[:, 0, 0] - 14).tolist() == expected
    assert landmarks.person_probability == 0.75


def test_tilted_and_mirrored_crops_give_the_labeled_pose(data):
    directory, model = data / "rendered" / "turn", BlazePose(Settings())
    (frame,) = islice(Source(directory / "left.mp4").open().frames, 1)
    expected = read_labels(directory / "labels.json").xy[0]
    detection = model.detect(frame.image, Region(320, 240, 640, 0.3))[0]
    for tilt, mirrored in ((0, False), (0, True), (0.3, False), (0.3, True)):
        observation = model.observe(frame.image, replace(detection, tilt=tilt, mirrored=mirrored))
        assert observation.strength > 0.9
        assert np.linalg.norm(observation.pose - expected, axis=1).max() < 0.06 * observation.size
        assert abs(observation.region.tilt) < 0.15
