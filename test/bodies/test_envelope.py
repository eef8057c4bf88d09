import builders
import numpy as np
import pytest
import synthetic_scene as scene
from scipy.spatial import KDTree

from symtrack_ros.bodies.cloud import sample_bodies
from symtrack_ros.bodies.envelope import measure_distances
from symtrack_ros.results import Bodies, Status

POSE = scene.build_pose()


def measure_body(body, points):
    return measure_distances(points, body.capsules.ends, body.capsules.radii)


@pytest.mark.parametrize("seed", range(5))
def test_distances_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    points, ends, radii = rng.normal(size=(20, 3)), rng.normal(size=(6, 2, 3)), rng.uniform(0, 0.5, 6)
    ends[0, 1] = ends[0, 0]
    axes = np.linspace(ends[:, 0], ends[:, 1], 5000)
    expected = (np.linalg.norm(points[:, None, None] - axes, axis=3) - radii).min(axis=(1, 2))
    assert measure_distances(points, ends, radii) == pytest.approx(expected, abs=1e-4)


def test_fingertips_toes_and_the_top_of_the_head_are_enclosed():
    fingertips = POSE[6:8] + 0.19 / 0.25 * (POSE[6:8] - POSE[4:6])
    extremities = np.vstack([fingertips, POSE[12:] - (0, -0.05, 0.19), POSE[0] - (0, 0.125, 0)])
    assert (measure_body(builders.build_body(1, POSE, std=0), extremities) < 0).all()


@pytest.mark.parametrize("unknown", [[6], [10, 11, 12, 13], list(range(8)), list(range(13))])
def test_an_unknown_joint_is_enclosed_wherever_it_is(unknown):
    joints = POSE.copy()
    joints[unknown] = np.nan
    assert (measure_body(builders.build_body(1, joints), POSE) < 0).all()


def test_the_distance_is_that_of_the_nearest_capsule_and_shrinks_with_uncertainty():
    precise, uncertain = (builders.build_body(1, POSE, std) for std in (0.0, 0.1))
    assert 0.05 < np.linalg.norm(POSE, axis=1).min() - precise.distance < 0.25
    assert precise.distance - uncertain.distance >= 0.2
    assert builders.build_body(1, POSE - POSE[1]).distance == 0
    assert np.isnan(builders.build_body(1, POSE * np.nan).distance)


@pytest.mark.parametrize("spacing", [0.03, 0.1])
def test_the_cloud_covers_the_surface_of_the_capsules(spacing):
    body = builders.build_body(1, POSE)
    points = sample_bodies(Bodies(0, (body,)), spacing)
    assert (np.abs(measure_body(body, points) + spacing / 4) <= spacing / 4 + 1e-6).all()
    probes = np.random.default_rng(0).uniform(POSE.min(axis=0) - 0.3, POSE.max(axis=0) + 0.3, (50_000, 3))
    on_surface = probes[np.abs(measure_body(body, probes)) < 0.003]
    assert len(on_surface) > 100 and KDTree(points).query(on_surface)[0].max() < spacing


def test_the_cloud_is_in_the_optical_frame():
    target_pose = np.array([[0, 0, 1, 0.3], [-1, 0, 0, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])
    bodies = Bodies(0, (builders.build_body(1, POSE @ target_pose[:3, :3].T + target_pose[:3, 3]),))
    points = sample_bodies(bodies, 0.05, target_pose)
    assert np.abs(measure_body(builders.build_body(1, POSE), points)).max() < 0.03


def test_there_is_no_cloud_that_could_leave_out_a_person():
    assert sample_bodies(Bodies(0), 0.05).shape == (0, 3)
    assert sample_bodies(Bodies(0, status=Status.BLIND), 0.05) is None
    assert sample_bodies(Bodies(0, status=Status.NO_3D), 0.05) is None
