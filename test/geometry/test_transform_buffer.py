import numpy as np
import pytest
from builders import ENCODER, FRAME_PERIOD
from builders import build_tf_message as build_tf_message
from scipy.spatial.transform import Rotation, Slerp

from symtrack_ros.errors import InputError
from symtrack_ros.geometry.transform_buffer import TransformBuffer
from symtrack_ros.io.messages import to_transforms


def build_transforms(*args, **kwargs):
    return to_transforms(build_tf_message(*args, **kwargs))


def build_buffer(*steps):
    """The base moves one metre in each step."""
    transforms = TransformBuffer()
    transforms.add_transforms(build_transforms("base", "camera", 0, (0, 0, 1)), static=True)
    for step in steps:
        transforms.add_transforms(build_transforms("odom", "base", step * FRAME_PERIOD, (step, 0, 0)))
    return transforms


@pytest.mark.parametrize("seed", range(10))
def test_interpolation_and_chaining_equal_scipy(seed):
    rng, transforms = np.random.default_rng(seed), TransformBuffer()
    rotations, translations = Rotation.from_quat(rng.normal(size=(4, 4))), rng.normal(size=(4, 3))
    for i, link in enumerate(
        [("map", "base", 0), ("map", "base", 100), ("base", "camera", 0), ("/map", "table", 0)]
    ):
        transforms.add_transforms(
            build_transforms(*link, translations[i], rotations[i].as_quat()), static=i > 1
        )
    base = Slerp([0, 100], rotations[:2])(30), 0.7 * translations[0] + 0.3 * translations[1]
    point = rng.normal(size=3)
    expected = (
        rotations[3]
        .inv()
        .apply(base[0].apply(rotations[2].apply(point) + translations[2]) + base[1] - translations[3])
    )
    np.testing.assert_allclose(
        transforms.lookup_transform("table", "camera", 30) @ [*point, 1], [*expected, 1], atol=1e-9
    )


def test_extrapolates_a_little_and_no_further():
    assert build_buffer(0, 2, 1).lookup_transform("odom", "camera", 5 * FRAME_PERIOD // 2)[
        :3, 3
    ] == pytest.approx([2.5, 0, 1])
    with pytest.raises(InputError, match="ends before"):
        build_buffer(0, 1).lookup_transform("odom", "camera", 3 * FRAME_PERIOD)


def test_frames_that_are_not_connected_are_named():
    with pytest.raises(InputError, match=r"'map'.*'camera'"):
        build_buffer(0, 1).lookup_transform("map", "camera", 0)


def test_old_transforms_are_discarded():
    with pytest.raises(InputError, match="starts after"):
        build_buffer(*range(200)).lookup_transform("odom", "camera", 50 * FRAME_PERIOD)


def test_recovers_from_a_loop_and_from_a_far_future_stamp():
    for steps in ((50, 51, 0, 1), (0, 10**9, 0, 1)):
        assert build_buffer(*steps).lookup_transform("odom", "camera", FRAME_PERIOD // 2)[
            0, 3
        ] == pytest.approx(0.5)


def test_invalid_transforms_and_cycles_are_ignored():
    transforms = build_buffer(0, 2)
    transforms.add_transforms(build_transforms("odom", "base", FRAME_PERIOD, (np.nan, 0, 0)))
    transforms.add_transforms(build_transforms("odom", "base", FRAME_PERIOD, quaternion=(0, 0, 0, 0)))
    transforms.add_transforms(build_transforms("base", "odom", 0), static=True)
    assert transforms.lookup_transform("odom", "camera", FRAME_PERIOD)[0, 3] == pytest.approx(1)


@pytest.mark.parametrize("rotation", [*Rotation.random(5, 0).as_matrix(), np.eye(3), np.diag([1.0, -1, -1])])
def test_an_encoded_pose_round_trips(rotation):
    pose, transforms = np.eye(4), TransformBuffer()
    pose[:3, :3], pose[:3, 3] = rotation, (1, 2, 3)
    transforms.add_transforms(to_transforms(ENCODER.encode_transforms([("odom", "camera", pose)], 5)))
    assert transforms.lookup_transform("odom", "camera", 5) == pytest.approx(pose, abs=1e-9)
