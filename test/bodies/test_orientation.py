import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from symtrack_ros.bodies.orientation import compute_orientations
from symtrack_ros.bodies.posture import classify_posture
from symtrack_ros.results import Posture
from symtrack_ros.results.bodies import BONES

UP = np.array([0, 0, 1.0])


def build_pose(hip=0.0, knee=0.0, elbow=0.0, lean=0.0):
    """Joints with x forward, y left and z up. The angles are flexions in degrees."""

    def build_bone(angle, length):
        return length * np.array([np.sin(np.radians(angle)), 0, -np.cos(np.radians(angle))])

    sides, neck = np.array([(0, 1, 0), (0, -1, 0)]), -build_bone(-lean, 0.5)
    shoulders, hips = neck + 0.17 * sides, 0.1 * sides
    elbows, knees = shoulders + build_bone(0, 0.28), hips + build_bone(hip, 0.4)
    limbs = (
        shoulders,
        elbows,
        elbows + build_bone(elbow, 0.25),
        hips,
        knees,
        knees + build_bone(hip - knee, 0.42),
    )
    return np.vstack([1.4 * neck, neck, *limbs])


def test_every_bone_has_the_body_axes_at_rest():
    assert compute_orientations(build_pose()) == pytest.approx(np.tile(np.eye(3), (len(BONES), 1, 1)))


@pytest.mark.parametrize("angle", [20, 90, 150])
def test_a_flexion_is_a_rotation_about_y(angle):
    orientations = dict(zip(BONES, compute_orientations(build_pose(angle, angle, angle)), strict=True))
    expected = Rotation.from_euler("y", -angle, degrees=True).as_matrix()
    for side in ("left", "right"):
        assert orientations[f"{side}_forearm"] == pytest.approx(expected)
        assert orientations[f"{side}_thigh"] == pytest.approx(expected)
        assert orientations[f"{side}_shin"] == pytest.approx(np.eye(3))


@pytest.mark.parametrize("seed", range(10))
def test_orientations_are_rotations_that_turn_with_the_body(seed):
    rng = np.random.default_rng(seed)
    joints, rotation = rng.normal(size=(14, 3)), Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    orientations = compute_orientations(joints)
    assert orientations @ orientations.transpose(0, 2, 1) == pytest.approx(np.tile(np.eye(3), (11, 1, 1)))
    assert np.linalg.det(orientations) == pytest.approx(np.ones(11))
    assert compute_orientations(joints @ rotation.T + 3) == pytest.approx(rotation @ orientations)
    shin = joints[10] - joints[12]
    assert orientations[BONES.index("left_shin"), :, 2] == pytest.approx(shin / np.linalg.norm(shin))


def test_only_the_bones_of_an_unknown_joint_are_unknown():
    joints = build_pose(elbow=40)
    joints[6] = np.nan
    is_unknown = np.isnan(compute_orientations(joints)).any(axis=(1, 2))
    assert np.array(BONES)[is_unknown].tolist() == ["left_forearm"]


@pytest.mark.parametrize(
    ("angles", "roll", "expected"),
    [
        ({}, 0, Posture.STANDING),
        ({"lean": 85}, 0, Posture.STANDING),
        ({"hip": 90, "knee": 90}, 0, Posture.SITTING),
        ({"hip": 90, "lean": -30}, 0, Posture.SITTING),
        ({"hip": 90, "lean": -90}, 0, Posture.LYING),
        ({"hip": 135, "knee": 100, "lean": -90}, 0, Posture.LYING),
        ({"hip": 70, "knee": 90}, 90, Posture.LYING),
        ({"knee": 90}, 0, Posture.UNKNOWN),
        ({"knee": 90, "lean": 90}, 0, Posture.UNKNOWN),
    ],
    ids=["upright", "bent", "chair", "floor", "supine", "knees up", "on the side", "kneeling", "crawling"],
)
def test_postures(angles, roll, expected):
    joints = Rotation.from_euler("x", roll, degrees=True).apply(build_pose(**angles))
    assert classify_posture(compute_orientations(joints), np.zeros(14), UP) == expected


def test_guessed_legs_give_no_posture():
    unseen = np.where(np.arange(14) >= 10, np.inf, 0)
    assert classify_posture(compute_orientations(build_pose()), unseen, UP) == Posture.UNKNOWN


@pytest.mark.parametrize(
    ("hidden_knee", "expected"), [(10, Posture.SITTING), (11, Posture.STANDING), (None, Posture.UNKNOWN)]
)
def test_the_visible_leg_decides_between_an_upright_and_a_level_thigh(hidden_knee, expected):
    joints = build_pose(hip=90, knee=90)
    joints[10::2] = build_pose()[10::2]
    unseen = 0.2 * (np.arange(14) == hidden_knee)
    assert classify_posture(compute_orientations(joints), unseen, UP) == expected
