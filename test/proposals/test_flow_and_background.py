"""Optical flow and the background model, on a random texture."""

import cv2
import numpy as np
import pytest
from synthetic_walk import build_candidates, compute_pose, to_stamp

from symtrack_ros.config import Settings
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.regions import Region
from symtrack_ros.proposals.background import NEUTRAL_LIKELIHOOD, BackgroundModel
from symtrack_ros.proposals.flow import FlowCrop, track_candidates
from symtrack_ros.skeleton import BODY14

SETTINGS = Settings().proposals
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (48, 96, 3), np.uint8), (1280, 640))
ON_BOX, OFF_BOX = np.array([[330.0, 250.0]]), np.array([[100.0, 100.0]])


def render_image(x=0, y=0, with_box=False):
    image = TEXTURE[y : y + 480, x : x + 640].copy()
    if with_box:
        image[150:350, 300:360] = 0, 255, 0
    return image


def train_background(images):
    background = BackgroundModel()
    for index, image in enumerate(images):
        background.update(Frame(to_stamp(index / 30), image), [], SETTINGS)
    return background


@pytest.mark.parametrize(("forward", "shift"), [(True, (-7, -4)), (False, (7, 4))])
def test_flow_moves_candidates_by_the_image_shift(forward, shift):
    source = build_candidates(compute_pose(0), 0)
    crops = (
        FlowCrop(render_image(), Region(180, 200, 400, tilt=0.3)),
        FlowCrop(render_image(7, 4), Region(184, 198, 404, tilt=0.3)),
    )
    xy, residual = track_candidates(source, *(crops if forward else crops[::-1]), BODY14, 4.0)
    best = np.arange(14), source.marginal.argmax(axis=1)
    assert np.abs(xy[best] - source.xy[best] - shift).max() < 1
    assert residual[best].max() < 10
    assert np.isinf(residual[~source.used]).all()


def test_a_new_object_is_foreground_with_a_static_camera():
    background = train_background([render_image()] * 15 + [render_image(with_box=True)] * 3)
    assert background.get_foreground_likelihood(ON_BOX) > 0.9
    assert background.get_foreground_likelihood(OFF_BOX) < 0.1


def test_foreground_is_neutral_during_camera_motion_and_recovers_afterward():
    images = [render_image()] * 15 + [render_image(x) for x in range(0, 60, 3)]
    for end in range(19, len(images)):
        assert train_background(images[:end]).get_foreground_likelihood(OFF_BOX) == NEUTRAL_LIKELIHOOD
    assert train_background(images + [render_image(60)] * 20).get_foreground_likelihood(OFF_BOX) < 0.1


def test_the_median_converges_to_a_static_object_except_inside_a_person_box():
    background = train_background([render_image()] * 15)
    masked_background = train_background([render_image()] * 15)
    for index in range(15, 330):
        frame = Frame(to_stamp(index / 30), render_image(with_box=True))
        background.update(frame, [], SETTINGS)
        masked_background.update(frame, [np.array([[290, 140], [370, 360]])], SETTINGS)
    assert background.get_foreground_likelihood(ON_BOX) < 0.1
    assert masked_background.get_foreground_likelihood(ON_BOX) > 0.9
