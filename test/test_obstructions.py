"""The self-filter and `ignore_mask`, through the whole pipeline."""

from dataclasses import replace
from itertools import islice

import builders
import cv2
import numpy as np
import pytest

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import DepthSource, Status
from symtrack_ros.skeleton import JointState

FRAME_COUNT, WRIST, ANKLES = 15, 6, slice(12, 14)


@pytest.fixture(scope="module")
def frames(data):
    directory = data / "close" / "point"
    source = Source(
        directory / "left.mp4", depth=directory / "depth.mkv", calibration=(directory / "left.yaml",)
    )
    return list(islice(source.open().frames, FRAME_COUNT))


@pytest.fixture(scope="module")
def labels(data):
    return read_labels(data / "close" / "point" / "labels.json")


def track_bag(path, frames, geometry, position):
    """Return the last record of a bag in which the robot's link is at `position` in the optical frame."""
    description = builders.TYPES["std_msgs/msg/String"](builders.build_urdf(arm=geometry))
    messages = [
        ("/robot_description", 0, description),
        ("/tf_static", 0, builders.build_tf_message(frames[0].frame_id, "arm", 0, position)),
    ]
    for frame in frames:
        for topic, image in (("/camera", frame.image), ("/camera/depth", frame.depth))[
            : 1 + (frame.depth is not None)
        ]:
            info = builders.ENCODER.encode_camera_info(frame.camera, frame.stamp)
            messages.append((f"{topic}/camera_info", frame.stamp, info))
            image_message = builders.ENCODER.encode_image(image, frame.stamp, frame.frame_id)
            messages.append((f"{topic}/image_raw", frame.stamp, image_message))
    return list(Pipeline().run(Source(builders.write_bag(path / "bag", messages)).open().frames))[-1]


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_robot_that_looks_like_a_person_is_not_reported(tmp_path, frames, labels, has_depth):
    frames = frames if has_depth else [replace(frame, depth=None) for frame in frames]
    record = track_bag(tmp_path, frames, '<box size="0.9 1.8 0.3"/>', labels.xyz[0, 8:10].mean(axis=0))
    assert not record.skeletons.people and not record.bodies.people
    assert record.bodies.status == Status.OK


def test_a_link_occludes_a_joint_and_is_not_its_depth(tmp_path, frames, labels):
    position = labels.xyz[FRAME_COUNT - 1, WRIST] * 0.97
    record = track_bag(tmp_path, frames, '<sphere radius="0.12"/>', position)
    (skeleton,), (body,) = record.skeletons.people, record.bodies.people
    assert skeleton.state[WRIST] == body.state[WRIST] == JointState.OCCLUDED
    assert body.depth_source[WRIST] == DepthSource.INFERRED
    assert (body.depth_source[ANKLES] == DepthSource.MEASURED).all()


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_link_behind_a_person_changes_nothing(tmp_path, frames, labels, has_depth):
    frames = frames if has_depth else [replace(frame, depth=None, depth_camera=None) for frame in frames]
    position = labels.xyz[0, 8:10].mean(axis=0) + np.array([0, 0, 0.7])
    (body,) = track_bag(tmp_path, frames, '<box size="2 2.4 0.2"/>', position).bodies.people
    (expected,) = list(Pipeline().run(frames))[-1].bodies.people
    assert np.array_equal(body.state, expected.state) and np.array_equal(body.xyz, expected.xyz)


def track_with_mask(path, frames, mask):
    cv2.imwrite(str(path / "mask.png"), mask)
    return list(Pipeline(Settings(ignore_mask=str(path / "mask.png"))).run(frames))[-1]


@pytest.mark.parametrize("white", [(1,), (255, 255, 255), (0, 0, 255, 255)], ids=["binary", "color", "alpha"])
def test_a_masked_person_is_not_reported(tmp_path, frames, labels, white):
    mask = np.zeros((240, 320, len(white)), np.uint8)
    left, right = labels.xy[0, :, 0].min() / 2, labels.xy[0, :, 0].max() / 2
    mask[:, int(left) - 20 : int(right) + 20] = white
    record = track_with_mask(tmp_path, frames, mask)
    assert not record.skeletons.people and record.bodies.status == Status.OK


def test_masked_joints_are_not_seen(tmp_path, frames, labels):
    mask = np.zeros((480, 640), np.uint8)
    mask[int(labels.xy[0, ANKLES, 1].min()) - 30 :] = 255
    record = track_with_mask(tmp_path, frames, mask)
    (skeleton,), (body,) = record.skeletons.people, record.bodies.people
    assert JointState.VISIBLE not in (*skeleton.state[ANKLES], *body.state[ANKLES])
    assert DepthSource.MEASURED not in body.depth_source[ANKLES] and DepthSource.MEASURED in body.depth_source


def test_an_unusable_mask_names_the_cause(tmp_path, frames):
    record = track_with_mask(tmp_path, frames, np.eye(100, dtype=np.uint8))
    assert Status.BLIND in record.skeletons.status & record.bodies.status
    assert record.bodies.reason == "ignore_mask is 100x100, but the image is 640x480"
    with pytest.raises(InputError, match="one color"):
        track_with_mask(tmp_path, frames, np.zeros((480, 640), np.uint8))
    with pytest.raises(InputError, match="absent"):
        Pipeline(Settings(ignore_mask=str(tmp_path / "absent.png")))
