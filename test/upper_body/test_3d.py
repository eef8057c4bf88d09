"""The stage in 3D: stereo, depth, occluded joints, and a moving or rotated camera."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import synthetic_scene as scene
from synthetic_scene import (
    LEFT,
    RIGHT,
    RIGHT_ELBOW,
    RIGHT_WRIST,
    build_candidates,
    build_proposals,
    compute_errors,
    compute_waving_pose,
    render_frame,
    run_stage,
)

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.results import DepthSource, Status

MODES = ["stereo", "depth"]


def compute_static_pose(seconds):
    return scene.build_pose()


@pytest.mark.parametrize("mode", MODES)
def test_joints_are_accurate_in_3d(stage, mode):
    results = run_stage(stage, compute_waving_pose, range(30), mode)
    assert np.mean([compute_errors(results[i], compute_waving_pose, i) for i in range(1, 30)]) < 0.025
    (person,), last = results[-1].people, results[-1]
    assert (last.status, last.reason) == (Status.OK, "")
    assert (person.depth_source == DepthSource.MEASURED).all()
    assert person.facing @ (0, 0, -1) > 0.97
    np.testing.assert_allclose(
        person.velocity, (compute_waving_pose(29 / 30) - compute_waving_pose(28 / 30))[:8] * 30, atol=0.25
    )


@pytest.mark.parametrize("hole", [0, 65535, np.nan, np.inf, -np.inf])
def test_depth_in_millimetres_or_metres_may_have_holes(stage, hole):
    def add_holes(frame):
        depth = (frame.depth * 1000).astype(np.uint16) if np.isfinite(hole) else frame.depth
        depth[np.random.default_rng(frame.stamp).random(depth.shape) < 0.4] = hole
        return replace(frame, depth=depth)

    assert (
        compute_errors(
            run_stage(stage, compute_waving_pose, range(12), "depth", add_holes)[-1], compute_waving_pose, 11
        ).max()
        < 0.04
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flagged", [True, False])
def test_an_occluded_wrist_never_takes_the_occluders_depth(stage, mode, flagged):
    before = run_stage(stage, compute_static_pose, range(10), mode)[-1].people[0]
    board = [(compute_static_pose(0)[RIGHT_WRIST] * 0.75, 0.09, 0)]
    results, xyz = [], compute_static_pose(0)
    for index in range(10, 70, 2):
        results.append(stage.update(render_frame(index, xyz, mode, board)))
        stage.correct(build_proposals(index, build_candidates(index, xyz, occluded=[RIGHT_WRIST] * flagged)))
    assert max(compute_errors(result, compute_static_pose, 0)[RIGHT_WRIST] for result in results) < 0.18
    assert all(result.people[0].depth_source[RIGHT_WRIST] == DepthSource.INFERRED for result in results)
    assert results[-1].people[0].covariance[RIGHT_WRIST, 2, 2] > 2 * before.covariance[RIGHT_WRIST, 2, 2]


@pytest.mark.parametrize("mode", MODES)
def test_a_wrist_placed_on_the_background_does_not_take_its_depth(stage, mode):
    beside = scene.build_pose(right_forearm=(-1, 0.3, -0.3))
    for index in range(30):
        result = stage.update(render_frame(index, compute_static_pose(0), mode))
        stage.correct(build_proposals(index, build_candidates(index, beside)))
    assert abs(result.people[0].xyz[RIGHT_WRIST, 2] - 1.7) < 0.3
    assert result.people[0].depth_source[RIGHT_WRIST] == DepthSource.INFERRED


@pytest.mark.parametrize("mode", MODES)
def test_depth_is_predicted_only_until_depth_expiry(stage, mode):
    run_stage(stage, compute_waving_pose, range(10), mode)
    results = run_stage(
        stage, compute_waving_pose, range(10, 30), mode, lambda f: replace(f, right=None, depth=None)
    )
    assert all((r.people[0].depth_source == DepthSource.INFERRED).all() for r in results[:15])
    assert (np.diff([r.people[0].covariance[0, 2, 2] for r in results[:15]]) > 0).all()
    assert all(np.isnan(r.people[0].xyz).all() and Status.NO_3D in r.status for r in results[15:])
    assert results[-1].reason == f"the {'depth' if mode == 'depth' else 'right'} image is missing"


@pytest.mark.parametrize("mode", MODES)
def test_lengths_adapt_to_a_child(stage, mode):
    def scale_scene(frame):
        right = replace(RIGHT, projection=RIGHT.projection * [1, 1, 1, 0.65])
        return (
            replace(frame, depth=frame.depth * 0.65)
            if mode == "depth"
            else replace(frame, right_camera=right)
        )

    result = run_stage(stage, compute_waving_pose, range(30), mode, scale_scene)[-1]
    assert compute_errors(result, lambda seconds: compute_waving_pose(seconds) * 0.65, 29).max() < 0.03


def test_camera_motion_is_compensated(stage):
    def measure_speed(known):
        stage.reset()
        for index in range(20):
            pose = np.eye(4)
            pose[0, 3] = 0.5 * index / 30 - 0.2
            frame = render_frame(index, compute_static_pose(0), "stereo", viewpoint=(pose[0, 3], 0.0))
            result = stage.update(replace(frame, pose=pose if known else None))
            stage.correct(
                build_proposals(index, build_candidates(index, compute_static_pose(0) - pose[:3, 3]))
            )
        return np.linalg.norm(result.people[0].velocity, axis=1).mean()

    assert measure_speed(known=True) < 0.1 and 0.4 < measure_speed(known=False) < 0.6


def test_a_rotated_camera_gives_results_in_its_own_pixels_and_frame(stage):
    stage.settings = override_settings(Settings(), {"rotate": 90})
    matrix = np.array([[scene.FOCAL, 0, 119.5], [0, scene.FOCAL, 159.5], [0, 0, 1]])
    camera = replace(
        LEFT, width=240, height=320, matrix=matrix, projection=np.column_stack([matrix, np.zeros(3)])
    )
    for index in range(15):
        frame, person = (
            render_frame(index, compute_waving_pose(index / 30), "depth"),
            build_candidates(index, compute_waving_pose(index / 30)),
        )
        rotated = replace(
            frame,
            image=np.rot90(frame.image),
            depth=np.rot90(frame.depth),
            camera=camera,
            depth_camera=camera,
        )
        result = stage.update(rotated)
        person = replace(person, xy=np.stack([person.xy[..., 1], 319 - person.xy[..., 0]], axis=-1))
        stage.correct(replace(build_proposals(index, person), width=240, height=320))
    assert (
        compute_errors(
            result, lambda seconds: compute_waving_pose(seconds)[:, [1, 0, 2]] * (1, -1, 1), 14
        ).max()
        < 0.04
    )
    assert result.people[0].facing @ (0, 0, -1) > 0.97


def build_raw_camera(ideal, model, sign):
    distortion = np.array([-0.25, 0.08, 0.002, -0.001, 0] if model == "plumb_bob" else [0.1, 0.02, 0, 0])
    matrix = scene.MATRIX + np.array([[12, 0, 3 * sign], [0, 10, -2 * sign], [0, 0, 0]])
    rotation = cv2.Rodrigues(np.array([0.015, 0.03, 0.01]) * sign)[0]
    camera = replace(ideal, matrix=matrix, distortion=distortion, rectification=rotation, model=model)
    grid = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0))).reshape(-1, 1, 2)
    undistort = cv2.undistortPoints if model == "plumb_bob" else cv2.fisheye.undistortPoints
    return camera, undistort(grid, matrix, distortion, R=rotation, P=scene.MATRIX).reshape(
        240, 320, 2
    ).astype("f4")


def describe_as_ros(left, right):
    return left, right


def pad_coefficients(left, right):
    return [replace(camera, distortion=np.append(camera.distortion, 0)) for camera in (left, right)]


def describe_as_oak(left, right, is_reversed=False):
    """As depthai-ros does: each P has its own K, and one of them the negative baseline."""
    cameras = []
    for camera, other, has_baseline in ((left, right, not is_reversed), (right, left, is_reversed)):
        projection = np.c_[camera.matrix, [-scene.BASELINE * camera.matrix[0, 0] * has_baseline, 0, 0]]
        rotation, distortion = (
            (other if is_reversed else camera).rectification,
            np.pad(camera.distortion, (0, 3)),
        )
        cameras.append(
            replace(
                camera,
                projection=projection,
                rectification=rotation,
                distortion=distortion,
                model="rational_polynomial",
            )
        )
    return cameras


def describe_as_reversed_oak(left, right):
    return describe_as_oak(left, right, is_reversed=True)


def describe_as_rectified_oak(left, right):
    """The device rectifies to the right K."""
    return describe_as_oak(left, replace(right, matrix=scene.MATRIX))


@pytest.mark.parametrize(
    ("model", "raw", "describe"),
    [
        ("plumb_bob", True, describe_as_ros),
        ("equidistant", True, describe_as_ros),
        ("plumb_bob", False, describe_as_ros),
        ("equidistant", True, pad_coefficients),
        ("plumb_bob", True, describe_as_oak),
        ("plumb_bob", True, describe_as_reversed_oak),
        ("plumb_bob", False, describe_as_rectified_oak),
    ],
)
def test_raw_and_rectified_pairs_are_distinguished_and_agree(stage, model, raw, describe):
    (left, left_map), (right, right_map) = (
        build_raw_camera(LEFT, model, 1),
        build_raw_camera(RIGHT, model, -1),
    )
    project = cv2.projectPoints if model == "plumb_bob" else cv2.fisheye.projectPoints
    camera, right_camera = describe(left, right)
    for index in range(15):
        xyz = compute_waving_pose(index / 30) + np.array([-0.3, 0, 0])
        frame, truth = (
            replace(render_frame(index, xyz, "stereo"), camera=camera, right_camera=right_camera),
            xyz @ left.rectification,
        )
        if raw:
            images = (
                cv2.remap(image, remap, None, cv2.INTER_LINEAR)
                for image, remap in ((frame.image, left_map), (frame.right, right_map))
            )
            frame = replace(frame, image=next(images), right=next(images))
            xy = project(truth[None], np.zeros(3), np.zeros(3), left.matrix, left.distortion)[0].reshape(
                -1, 2
            )
            xyz = np.column_stack([(xy - scene.MATRIX[:2, 2]) / scene.FOCAL, np.ones(14)]) * xyz[:, 2:]
        result = stage.update(frame)
        stage.correct(build_proposals(index, build_candidates(index, xyz)))
    assert np.linalg.norm(result.people[0].xyz - truth[:8], axis=1).mean() < 0.03


def test_stereo_tolerates_gain_and_row_offsets(stage):
    def degrade_right_image(frame):
        lower = cv2.warpAffine(frame.right, np.array([[1, 0, 0], [0, 1, 1.3]]), (320, 240))
        return replace(frame, right=(lower * 0.7).astype(np.uint8))

    assert (
        compute_errors(
            run_stage(stage, compute_waving_pose, range(15), "stereo", degrade_right_image)[-1],
            compute_waving_pose,
            14,
        ).mean()
        < 0.025
    )


def test_an_occluded_forearm_flips_when_relative_depth_persistently_contradicts_it(stage):
    def estimate_forearm_depth(lean, indices):
        xyz = scene.build_pose(right_forearm=(-0.3, -0.3, lean))
        for index in indices:
            result = stage.update(render_frame(index, xyz, "depth"))
            person = build_candidates(index, xyz, occluded=[RIGHT_ELBOW, RIGHT_WRIST])
            person.depth[:] = (xyz[:, 2:] - 1.801) / 1.7 / stage.settings.upper_body.relief_gain
            stage.correct(build_proposals(index, person))
        return np.diff(result.people[0].xyz[[RIGHT_ELBOW, RIGHT_WRIST], 2]).item()

    assert estimate_forearm_depth(-1, range(15)) < -0.15
    assert estimate_forearm_depth(1, range(15, 17)) < -0.1
    assert estimate_forearm_depth(1, range(17, 35)) > 0.1


@pytest.mark.parametrize("skew", [0.009, -0.009])
def test_stereo_compensates_the_skew_between_exposures(stage, skew):
    def compute_walking_pose(seconds):
        return scene.build_pose(position=(0.9 * seconds - 0.3, 0.3 * seconds - 0.2, 1.8))

    def measure_error(is_stamped):
        stage.reset()
        for index in range(15):
            xyz, late = (compute_walking_pose(index / 30 + delay) for delay in (0, skew))
            frame = replace(
                render_frame(index, xyz, "stereo"), right=render_frame(index, late, "stereo").right
            )
            result = stage.update(replace(frame, right_stamp=frame.stamp + is_stamped * round(skew * 1e9)))
            stage.correct(build_proposals(index, build_candidates(index, xyz)))
        return compute_errors(result, compute_walking_pose, 14).mean()

    assert measure_error(is_stamped=True) < 0.03 and measure_error(is_stamped=False) > 0.08


@pytest.mark.parametrize("center_offset", [0.0, -0.25])
def test_aligned_depth_may_have_half_the_resolution_and_its_own_calibration(stage, center_offset):
    matrix = scene.MATRIX * [[0.5], [0.5], [1]] + center_offset * np.outer([1, 1, 0], [0, 0, 1])
    camera = replace(LEFT, width=160, height=120, matrix=matrix)

    def halve_depth(frame):
        return replace(frame, depth=frame.depth[::2, ::2], depth_camera=camera)

    result = run_stage(stage, compute_waving_pose, range(12), "depth", halve_depth)[-1]
    assert compute_errors(result, compute_waving_pose, 11).max() < 0.04


def test_an_overestimated_size_is_no_fault(stage):
    xyz = compute_static_pose(0)
    for index in range(10):
        result = stage.update(render_frame(index, xyz, "depth"))
        person = build_candidates(index, xyz)
        stage.correct(build_proposals(index, replace(person, size=1.5 * person.size)))
    assert (result.status, result.reason) == (Status.OK, "")
    assert compute_errors(result, compute_static_pose, 9).mean() < 0.04
