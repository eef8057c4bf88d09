import math
from dataclasses import replace

import numpy as np
import pytest

from symtrack_ros.appearance.blazepose import mannequin, truncated_scoring
from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.appearance.blazepose.truncation import TruncationFeatures
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region

IMAGE = np.full((200, 300, 3), 200, np.uint8)


def test_mannequin_is_drawn_only_outside_the_image():
    crop = mannequin.render_crop(IMAGE, TruncatedRegion(149.5, 29.5, 256))  # the image starts at row 98
    assert (crop[99:] == 200).all()
    assert tuple(crop[80, 128]) == mannequin.SHIRT
    assert (crop[:, :80] == 200).all()


def test_mirrored_crop_reverses_the_facing():
    region = TruncatedRegion(150, 0, 256, facing=(0, 1))
    for mirrored, expected_sign in ((False, 1), (True, -1)):
        head = mannequin.render_crop(IMAGE, replace(region, mirrored=mirrored))[30:55]
        face_columns = np.nonzero((head == mannequin.SKIN).all(axis=2))[1]
        assert expected_sign * (face_columns.mean() - 128) > 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_framing_decodes_to_the_encoded_region(mirrored):
    pose = BlazePose(Settings()).extract_features(IMAGE, Region(150, 100, 200, 0.4, mirrored))
    features, expected = TruncationFeatures(pose), Region(170, 20, 330, -0.2)
    region = features.decode_framing(features.encode_framing(expected))
    assert (region.x, region.y, region.side, region.tilt) == pytest.approx((170, 20, 330, -0.2))


@pytest.mark.parametrize(
    ("tilt", "upright_tilt", "expected_count"), [(0, 0, 2), (math.pi, 0, 0), (math.pi, -math.pi, 2)]
)
def test_an_inverted_body_gets_no_mannequin(tilt, upright_tilt, expected_count):
    pose = BlazePose(Settings()).extract_features(IMAGE, Region(150, 100, 200))
    pose = replace(pose, next_region=Region(150, 100, 200, tilt))
    assert len(truncated_scoring.propose_truncated_regions(pose, upright_tilt)) == expected_count


@pytest.mark.parametrize(
    ("truncation_probability", "alternative_strength", "expected_strength"),
    [(0.8, 0.1, 0.9), (0.8, 0.5, 0.5), (0.9, 0.01, 0.09), (0.9, 0.1, 0.1)],
)
def test_a_weak_run_with_a_mannequin_replaces_the_original_only_if_truncation_is_certain(
    truncation_probability, alternative_strength, expected_strength
):
    observation = BlazePose(Settings()).observe(IMAGE, Region(150, 100, 200))
    original, alternative = (replace(observation, strength=value) for value in (0.9, alternative_strength))
    selected = truncated_scoring.select_observation(original, [alternative], truncation_probability)
    assert selected.strength == pytest.approx(expected_strength)
