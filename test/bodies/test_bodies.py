"""The bodies of the DBN's stage, on the synthetic scene."""

from dataclasses import replace

import numpy as np
import pytest
import synthetic_scene as scene
from scipy.spatial.transform import Rotation

from symtrack_ros.bodies.envelope import measure_distances
from symtrack_ros.config import load
from symtrack_ros.results import DepthSource, Posture, Status
from symtrack_ros.upper_body.stage import UpperBodyStage

POSE = scene.build_pose(position=(0, -0.5, 2.4))
LEG_DISCS = [(POSE[joint], 0.07, offset) for joint, offset in enumerate(np.repeat([0.1, 0.055, 0.045], 2), 8)]
TO_BASE = np.array([[0, 0, 1, 0.2], [-1, 0, 0, 0], [0, -1, 0, 0.88], [0, 0, 0, 1]])  # z = 0 is POSE's floor


def run_stage(mode="mono", alter=lambda index, frame: frame, settings=(), count=20, **options):
    """Return the last upper bodies and bodies."""
    stage = UpperBodyStage(load(None, settings))
    for index in range(count):
        upper_bodies = stage.update(alter(index, scene.render_frame(index, POSE, mode, LEG_DISCS)))
        bodies = stage.build_bodies()
        candidates = replace(scene.build_candidates(index, POSE, **options), probability=0.75)
        stage.correct(scene.build_proposals(index, candidates))
    return upper_bodies, bodies


def compute_error(bodies, truth=POSE):
    return np.linalg.norm(bodies.people[0].xyz - truth, axis=1).mean()


@pytest.mark.parametrize("mode", ["stereo", "depth"])
def test_a_body_extends_the_upper_body_of_the_same_filter(mode):
    upper_bodies, bodies = run_stage(mode)
    (upper_body,), (body,) = upper_bodies.people, bodies.people
    assert (body.id, body.probability, body.posture) == (upper_body.id, 0.75, Posture.STANDING)
    assert np.array_equal(body.xyz[:8], upper_body.xyz)
    assert np.array_equal(body.covariance[:8], upper_body.covariance)
    assert (bodies.status, bodies.frame_id) == (Status.OK, "camera")
    assert compute_error(bodies) < 0.03
    assert (body.depth_source[10:] == DepthSource.MEASURED).all()
    assert body.orientations[0, :, 0] == pytest.approx((0, 0, -1), abs=0.15)


def test_one_camera_gives_inferred_bodies_and_upper_bodies_without_3d():
    upper_bodies, bodies = run_stage()
    assert Status.NO_3D in upper_bodies.status and np.isnan(upper_bodies.people[0].xyz).all()
    assert bodies.status == Status.OK and (bodies.people[0].depth_source == DepthSource.INFERRED).all()
    assert compute_error(bodies) < 0.25
    assert (np.sqrt(bodies.people[0].covariance[:, 2, 2]) > 0.06 * bodies.people[0].xyz[:, 2]).all()


def test_without_a_calibration_bodies_are_in_2d():
    _, bodies = run_stage(alter=lambda _, frame: replace(frame, camera=None))
    assert bodies.status == Status.NO_3D and "calibration is missing" in bodies.no_3d_reason
    (body,) = bodies.people
    assert np.isfinite(body.xy).all() and np.isnan(body.distance) and not len(body.capsules.radii)


def test_the_floor_gives_the_size_of_a_child():
    """A scene scaled about the camera has the same images."""
    floor_pose = TO_BASE.copy()
    floor_pose[2, 3] *= 0.6
    _, without_floor = run_stage()
    _, bodies = run_stage(alter=lambda _, frame: replace(frame, floor_pose=floor_pose))
    assert compute_error(bodies, 0.6 * POSE) < 0.15 < 0.7 < compute_error(without_floor, 0.6 * POSE)


def test_a_frame_that_is_not_on_the_floor_does_not_scale_the_body():
    on_table = TO_BASE.copy()
    on_table[2, 3] = 0.1
    assert compute_error(run_stage(alter=lambda _, frame: replace(frame, pose=on_table))[1]) < 0.25


def test_a_person_keeps_the_measured_size_when_depth_fails():
    def scale_depth(index, frame):
        return replace(frame, depth=0.6 * frame.depth if index < 20 else None)

    upper_bodies, bodies = run_stage("depth", scale_depth, count=45)
    assert Status.NO_3D in upper_bodies.status and bodies.status == Status.OK
    assert (bodies.people[0].depth_source == DepthSource.INFERRED).all()
    assert compute_error(bodies, 0.6 * POSE) < 0.15


@pytest.mark.parametrize("mode", ["mono", "depth"])
def test_target_frame_transforms_every_quantity(mode):
    (expected,) = run_stage(mode)[1].people
    upper_bodies, bodies = run_stage(
        mode, lambda _, frame: replace(frame, target_pose=TO_BASE), ["target_frame=base"]
    )
    (body,), rotation = bodies.people, TO_BASE[:3, :3]
    assert (bodies.frame_id, upper_bodies.frame_id, body.posture) == ("base", "camera", Posture.STANDING)
    assert body.xyz == pytest.approx(expected.xyz @ rotation.T + TO_BASE[:3, 3])
    assert body.velocity == pytest.approx(expected.velocity @ rotation.T)
    assert body.covariance == pytest.approx(rotation @ expected.covariance @ rotation.T)
    assert body.orientations == pytest.approx(rotation @ expected.orientations)
    assert body.capsules.ends == pytest.approx(expected.capsules.ends @ rotation.T + TO_BASE[:3, 3])
    origin = np.linalg.inv(TO_BASE)[None, :3, 3].copy()
    assert body.distance == pytest.approx(measure_distances(origin, *expected.capsules[:2])[0])


@pytest.mark.parametrize("field", ["target_pose", "pose"])
def test_velocities_include_the_motion_of_the_camera(field):
    """The camera drives forward at 1 m/s, and the person keeps their distance."""

    def move_camera(index, frame):
        pose = TO_BASE.copy()
        pose[0, 3] = index / 30
        return replace(frame, **{"target_pose": pose, field: pose})

    _, bodies = run_stage(alter=move_camera, settings=["target_frame=odom"], noise=0)
    assert bodies.people[0].pelvis_velocity == pytest.approx((1, 0, 0), abs=0.1)


def test_without_the_transform_no_body_is_published():
    upper_bodies, bodies = run_stage(settings=["target_frame=base"])
    assert upper_bodies.people and not bodies.people
    assert (bodies.status, bodies.frame_id) == (Status.BLIND | Status.NO_TRANSFORM, "base")
    assert "'base'" in bodies.blind_reason


def test_the_posture_is_against_gravity():
    rolled = TO_BASE.copy()
    rolled[:3, :3] = Rotation.from_euler("x", 90, degrees=True).as_matrix() @ TO_BASE[:3, :3]
    _, bodies = run_stage(alter=lambda _, frame: replace(frame, floor_pose=rolled))
    assert bodies.people[0].posture == Posture.LYING
    assert run_stage(occluded=range(10, 14))[1].people[0].posture == Posture.UNKNOWN
