import numpy as np
import pytest
import synthetic_scene as scene
import trimesh
from builders import build_urdf
from scipy.spatial.transform import Rotation

from symtrack_ros.errors import InputError
from symtrack_ros.frames import RobotLink
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.io.robot_description import load_robot_shape

BOX = '<box size="0.2 0.4 0.6"/>'


def measure_extents(description):
    (surface,) = load_robot_shape(str(description)).surfaces.values()
    return np.array([surface[:3].min(axis=1), surface[:3].max(axis=1)])


def build_obstructions(geometry, pose):
    (surface,) = load_robot_shape(build_urdf(arm=geometry)).surfaces.values()
    link = RobotLink("arm", surface, float(np.linalg.norm(surface[:3], axis=0).max()), pose)
    return Obstructions([link], CameraModel(scene.LEFT, raw=True))


@pytest.mark.parametrize(
    ("geometry", "half_size"),
    [
        (BOX, (0.1, 0.3, 0.2)),
        ('<cylinder radius="0.1" length="0.6"/>', (0.1, 0.3, 0.1)),
        ('<sphere radius="0.2"/>', (0.2, 0.2, 0.2)),
    ],
)
def test_shapes_are_placed_by_their_origin(geometry, half_size):
    extents = measure_extents(build_urdf('<origin xyz="1 2 3" rpy="1.5708 0 0"/>', arm=geometry))
    assert extents == pytest.approx(np.array([1, 2, 3]) + np.outer([-1, 1], half_size), abs=0.01)


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_meshes_are_found_by_package_and_scaled(tmp_path, monkeypatch, suffix):
    directory = tmp_path / "share" / "robot"
    directory.mkdir(parents=True)
    trimesh.creation.box((200, 400, 600)).export(directory / f"arm.{suffix}")
    description = build_urdf(arm=f'<mesh filename="package://robot/arm.{suffix}" scale="0.001 0.001 0.001"/>')
    (directory / "robot.urdf").write_text(description)
    assert measure_extents(directory / "robot.urdf")[1] == pytest.approx((0.1, 0.2, 0.3), abs=0.01)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    assert measure_extents(description)[1] == pytest.approx((0.1, 0.2, 0.3), abs=0.01)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_in_each_encoding(tmp_path, encoding):
    path = tmp_path / "robot.urdf"
    path.write_text(build_urdf(arm=BOX), encoding, newline="\r\n")
    assert measure_extents(path)[1] == pytest.approx((0.1, 0.2, 0.3), abs=0.01)


def test_a_missing_mesh_is_reported_and_other_links_are_kept():
    shape = load_robot_shape(build_urdf(arm=BOX, hand='<mesh filename="package://absent/hand.stl"/>'))
    assert list(shape.surfaces) == ["arm"]
    assert "hand is not filtered: package://absent/hand.stl is not found" in shape.faults[0]


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("<robot", "not a URDF"),
        ("absent.urdf", "absent.urdf"),
        ('<robot name="r" xmlns:xacro="x"><xacro:arm/></robot>', "xacro"),
        (build_urdf(arm='<box size="200 400 600"/>'), "in mm"),
    ],
)
def test_an_invalid_description_names_the_cause(description, cause):
    with pytest.raises(InputError, match=cause):
        load_robot_shape(description)


@pytest.mark.parametrize("seed", range(4))
def test_depths_equal_the_exact_intersections_with_a_box(seed):
    rng, pose = np.random.default_rng(seed), np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    pose[:3, 3] = pose[:3, :3] @ (0.1, 0, -1)
    pixels = rng.uniform(0, (scene.WIDTH, scene.HEIGHT), (1000, 2))
    directions = (
        np.column_stack([(pixels - scene.MATRIX[:2, 2]) / scene.FOCAL, np.ones(1000)]) @ pose[:3, :3].T
    )

    def intersect_box(margin):
        limits = (np.outer([-1, 1], np.add((0.1, 0.2, 0.3), margin)) - pose[:3, 3])[:, None] / directions
        near, far = limits.min(axis=0).max(axis=1), limits.max(axis=0).min(axis=1)
        return np.where(near < far, near, np.inf)

    depths = build_obstructions(BOX, pose).measure_depths(pixels)
    assert np.isfinite(intersect_box(0)).sum() > 100
    assert (intersect_box(0.02) <= depths).all() and (depths <= intersect_box(0) + 0.02).all()


@pytest.mark.parametrize("geometry", ['<sphere radius="0.3"/>', '<box size="0.09 0.03 0.03"/>'])
def test_a_link_around_the_camera_hides_nothing(geometry):
    pixels = np.random.default_rng(0).uniform(0, (scene.WIDTH, scene.HEIGHT), (200, 2))
    assert np.isinf(build_obstructions(geometry, np.eye(4)).measure_depths(pixels)).all()


def test_the_floor_of_a_cell_is_not_filtered():
    assert list(load_robot_shape(build_urdf(arm=BOX, floor='<box size="20 20 0.1"/>')).surfaces) == ["arm"]
