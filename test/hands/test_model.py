"""The kinematics and the solver, against finite differences and known poses."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from symtrack_ros.appearance.hands.networks import HandLandmarks
from symtrack_ros.config import Settings
from symtrack_ros.depth.depth_image import DepthImageSampler
from symtrack_ros.frames import Camera
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.hands import model, solver
from symtrack_ros.hands.fitting import HandView, fit_hand
from symtrack_ros.hands.gestures import classify_shape, estimate_pointing, measure_bends
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results.hands import HAND_BONES, HandShape

MATRIX = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
CAMERA = CameraModel(Camera(640, 480, MATRIX, np.zeros(5), np.eye(3), MATRIX @ np.eye(3, 4)), True)
SETTINGS = Settings().upper_body


def sample_pose(seed, side="right", max_tilt=0.7):
    random = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(random.uniform(-max_tilt, max_tilt, 3)).as_matrix()
    angles = model.MEAN_ANGLES * random.uniform(0.2, 1.4) + random.normal(0, 0.04, model.ANGLE_COUNT)
    axes = rotation * [1 if side == "right" else -1, 1, 1]
    return solver.HandPose(np.array([0.05, -0.1, 0.8]), axes, random.uniform(0.07, 0.1), angles)


def observe_pose(pose, side, right_logit=3.0):
    """Return the true points, and a track and its rays. The relief is mirrored if the side is mistaken."""
    points = solver.locate_sites(pose)[0][:21]
    rays = points[:, :2] / points[:, 2:]
    reliefs = 500 * (points[:, 2] / points[:, 2].mean() - 1) * np.sign(right_logit * np.linalg.det(pose.axes))
    track = HandTrack.from_landmarks(
        HandLandmarks(500 * rays + (320, 240), reliefs, 1, right_logit, np.zeros(4)), 0
    )
    track.side = side
    return points, track, rays


def render_depth(pose, background):
    depth, (y, x) = np.full((480, 640), background, np.float32), np.mgrid[:480, :640]
    joints = np.column_stack([solver.locate_sites(pose)[0][:21], pose.length * model.POINT_RADII])
    for *center, z, radius in np.concatenate([np.linspace(*joints[list(bone)], 8) for bone in HAND_BONES]):
        u, v = (500 * np.array(center) / z + (320, 240)).astype(int)
        window = np.s_[v - 20 : v + 21, u - 20 : u + 21]
        squared = (
            radius**2
            - ((x[window] - 320) * z / 500 - center[0]) ** 2
            - ((y[window] - 240) * z / 500 - center[1]) ** 2
        )
        depth[window] = np.where(
            squared > 0, np.minimum(depth[window], z - np.sqrt(abs(squared))), depth[window]
        )
    return depth


@pytest.mark.parametrize("seed", range(4))
def test_site_derivatives_match_finite_differences(seed):
    pose = sample_pose(seed, ("left", "right")[seed % 2], max_tilt=2)
    for step in np.eye(solver.STEP_SIZE):
        after, before = (
            solver.locate_sites(solver.apply_step(pose, sign * step))[0] for sign in (1e-6, -1e-6)
        )
        np.testing.assert_allclose((after - before) / 2e-6, solver.locate_sites(pose)[1] @ step, atol=1e-6)


def test_joint_angles_keep_the_lengths_of_the_bones():
    angles = np.random.default_rng(0).uniform(model.MIN_ANGLES, model.MAX_ANGLES)
    posed, rest = (
        np.linalg.norm(np.subtract(*points[np.transpose(HAND_BONES)]), axis=1)
        for points in (model.compute_points(angles)[0], model.REST_POINTS)
    )
    np.testing.assert_allclose(posed, rest)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_finite_differences(seed):
    random, pose, count = np.random.default_rng(seed), sample_pose(seed), len(model.SITE_RADII)
    sites = solver.locate_sites(sample_pose(seed + 10))[0]
    depths = sites[:, 2] + random.normal(0, 0.01, count)
    evidence = solver.HandEvidence(
        sites[:21, :2] / sites[:21, 2:],
        0.01,
        random.normal(0, 0.03, 21),
        0.04,
        depths,
        np.full(count, 0.01),
        random.random(count),
        np.eye(count),
    )
    prior = solver.HandPrior(sample_pose(seed + 20), np.array([100.0, 10, 40, 5]))
    costs = [
        [
            solver.linearize_cost(solver.apply_step(pose, sign * step), evidence, prior)[0]
            for sign in (1e-6, -1e-6)
        ]
        for step in np.eye(solver.STEP_SIZE)
    ]
    gradient = solver.linearize_cost(pose, evidence, prior)[1]
    np.testing.assert_allclose(-2 * gradient, np.subtract(*np.transpose(costs)) / 2e-6, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_fingertips_take_neither_the_tables_depth_nor_an_objects(seed):
    side = ("left", "right")[seed % 2]
    pose = sample_pose(seed, side)
    points, track, rays = observe_pose(pose, side, right_logit=3.0 if seed < 3 else -3.0)
    depth = render_depth(pose, background=points[:, 2].max() + 0.05)
    for tip, value in ((8, depth.max()), (12, depth.max()), (4, points[4, 2] - 0.06)):
        u, v = track.xy[tip].round().astype(int)
        depth[v - 7 : v + 8, u - 7 : u + 8] = value
    fit = fit_hand(track, HandView(0, rays, DepthImageSampler(depth, CAMERA, 0.003), np.nan), None, SETTINGS)
    assert fit.depth_stamp == 0 and fit.hidden[4] and not fit.hidden[[8, 12]].any()
    assert abs(fit.points - points).max() < 0.015
    assert fit.pose.axes[:, 2] @ pose.axes[:, 2] > np.cos(np.radians(10))
    assert fit.pose.length == pytest.approx(pose.length, rel=0.05)


@pytest.mark.parametrize("distance", [0.0, 0.2, 3.0])
def test_a_depth_at_which_the_size_is_no_hands_is_not_measured(distance):
    _, track, rays = observe_pose(sample_pose(0), "right")
    sampler = DepthImageSampler(np.full((480, 640), distance, np.float32), CAMERA, 0.003)
    assert fit_hand(track, HandView(0, rays, sampler, np.nan), None, SETTINGS).depth_stamp is None


@pytest.mark.parametrize(
    ("curls", "separation", "expected"),
    [
        ((0, 0, 0, 0), 0.3, HandShape.OPEN),
        ((1, 1, 1, 1), 0.3, HandShape.CLOSED),
        ((0, 1, 1, 1), 1.3, HandShape.POINTING),
        ((0, 0, 1, 1), 0.7, HandShape.OTHER),
        ((0.5, 0.5, 0.5, 0.5), 0.3, HandShape.OTHER),
    ],
)
def test_shapes_follow_from_the_joint_angles(curls, separation, expected):
    bends = measure_bends(np.append(np.zeros(5), np.outer(curls, (0, 1.2, 1.6, 0.9))))
    assert classify_shape(bends, separation, HandShape.OTHER) == expected


def test_the_line_of_sight_refines_the_ray_only_if_it_agrees_with_the_finger():
    _, track, rays = observe_pose(sample_pose(1), "right")
    fit = fit_hand(track, HandView(0, rays, None, np.nan), None, SETTINGS)
    fit = fit._replace(covariance=0 * fit.covariance)
    finger, finger_std = estimate_pointing(fit, None)
    across = np.cross(finger, (0, 0, 1))
    near, near_std = estimate_pointing(fit, fit.points[8] - 0.7 * (finger + 0.1 * across))
    far, _ = estimate_pointing(fit, fit.points[8] - 0.7 * across)
    assert 0.02 < near @ across < 0.1 and near_std < finger_std
    np.testing.assert_allclose(far, finger, atol=1e-3)
