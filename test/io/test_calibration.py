from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from builders import ENCODER

from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.io.calibration import describe_rectified, read_cameras, to_camera

CALIBRATION_YAML = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500., 0, 320, 0, 500, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [1e-3, 0, 0, 0, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [500, 0, 320, -50, 0, 500, 240, 0, 0, 0, 1, 0]}
"""


ECHO_MESSAGE = """header:
  frame_id: eye
height: 480
width: 640
distortion_model: plumb_bob
d: []
k: [500., 0, 320, 0, 500, 240, 0, 0, 1]
r: [1, 0, 0, 0, 1, 0, 0, 0, 1]
p: [500, 0, 320, -50, 0, 500, 240, 0, 0, 0, 1, 0]
binning_x: 2
binning_y: 2
roi: {x_offset: 120, y_offset: 0, height: 480, width: 400, do_rectify: false}
---
"""
MATRICES = np.array([[[460.0, 0, 330], [0, 455, 250], [0, 0, 1]], [[450, 0, 315], [0, 452, 235], [0, 0, 1]]])
ROTATION = cv2.Rodrigues(np.array([0.02, -0.04, 0.01]))[0]
POINTS = np.array([[0, 0, 2.0], [-0.6, 0.4, 1.5], [0.9, -0.5, 3]])  # m, in the first camera's frame


def parse_calibration(tmp_path, text, encoding="utf-8"):
    (tmp_path / "right.yaml").write_text(text, encoding)
    return read_cameras([tmp_path / "right.yaml"])[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_calibration_is_read_in_any_unicode_encoding(tmp_path, encoding):
    camera = parse_calibration(tmp_path, CALIBRATION_YAML, encoding)
    values = camera.width, camera.matrix[0, 2], camera.projection[0, 3], camera.distortion[0]
    assert values == (640, 320, -50, 1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n---\n", "is empty"),
        ("[1, 2]", "not a calibration file"),
        ("lag: 5", "not a calibration of ROS, OpenCV or Kalibr"),
        ("<opencv_storage><a>", "invalid XML"),
        (CALIBRATION_YAML.replace("500., ", ".nan, "), "camera_matrix holds NaN"),
        (CALIBRATION_YAML.replace("640", "1e30"), "image_width has a number"),
        ("{width: 9, height: 9, K: [1, 0, 0, 0, 1, 0, 0, 0, 1], D: [1, 0, 0, 0]}", "fit two models"),
        (
            "cam0: {camera_model: omni, distortion_model: radtan}",
            "cam0 has the unsupported model omni-radtan",
        ),
        (CALIBRATION_YAML.replace("500., 0, ", ""), "camera_matrix"),
        (CALIBRATION_YAML[:35], "lacks"),
    ],
)
def test_invalid_file_error_gives_path_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"right.yaml.*{cause}"):
        parse_calibration(tmp_path, text)


def test_binning_and_region_of_interest_are_applied(tmp_path):
    info = ENCODER.encode_camera_info(parse_calibration(tmp_path, CALIBRATION_YAML), 0)
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.width, info.roi.height = 120, 400, 480
    camera = to_camera(info)
    assert (camera.width, camera.height) == (200, 240)
    assert np.array_equal(camera.projection[:2], [[250, 0, 100, -25], [0, 250, 120, 0]])


@pytest.mark.parametrize(
    "text",
    [
        ECHO_MESSAGE,
        "WARNING: topic [/a] is not published yet: waiting\n" + 3 * ECHO_MESSAGE + ECHO_MESSAGE[:90],
        "".join(line.capitalize() if line[1] == ":" else line for line in ECHO_MESSAGE.splitlines(True)),
    ],
    ids=["one message", "interrupted", "ROS 1"],
)
def test_saved_topic_echo_is_read_with_its_binning_and_region(tmp_path, text):
    camera = parse_calibration(tmp_path, text)
    assert (camera.width, camera.height) == (200, 240)
    assert np.array_equal(camera.projection[:2], [[250, 0, 100, -25], [0, 250, 120, 0]])


def write_file_storage(path, **values):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in values.items():
        storage.write(name, value)
    storage.release()
    return path


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_opencv_file_storage_is_read(tmp_path, suffix):
    distortion = np.array([0.1, -1e-5, 0, 0.02])
    values = {"image_width": 640, "image_height": 480, "fisheye_model": 1, "calibration_time": "Fri 11:00"}
    path = write_file_storage(
        tmp_path / f"a.{suffix}", camera_matrix=MATRICES[0], distortion_coefficients=distortion, **values
    )
    (camera,) = read_cameras([path])
    assert (camera.width, camera.height, camera.model) == (640, 480, "equidistant")
    assert np.array_equal(camera.projection[:, :3], MATRICES[0]) and np.array_equal(
        camera.distortion, distortion
    )


def assert_pair_triangulates(cameras, distortion, baseline, project=cv2.projectPoints):
    """Project POINTS through the true cameras, and recover their depths with the rectified `cameras`."""
    views = [(POINTS, MATRICES[0]), (POINTS @ ROTATION.T + (-baseline, 0.004, 0.003), MATRICES[1])]
    views = views if baseline > 0 else views[::-1]
    models, rectified = [CameraModel(camera, raw=True) for camera in cameras], []
    for model, (points, matrix) in zip(models, views, strict=True):
        pixels = project(points[None], np.zeros(3), np.zeros(3), matrix, distortion)[0].reshape(-1, 2)
        rectified.append(model.rectify_pixels(pixels))
    disparities, row_errors = (rectified[0] - rectified[1]).T
    depths = -cameras[1].projection[0, 3] / disparities * models[0].compute_depth_ratios(rectified[0])
    assert np.abs(row_errors).max() < 0.01 and np.allclose(depths, views[0][0][:, 2], atol=1e-3)


@pytest.mark.parametrize(("model", "baseline"), [("radtan", 0.1), ("equidistant", 0.1), ("radtan", -0.1)])
def test_a_kalibr_camchain_is_rectified(tmp_path, model, baseline):
    distortion, chain = [-0.2, 0.05, 0.001, -0.002], {}
    for index, matrix in enumerate(MATRICES):
        intrinsics = matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
        chain[f"cam{index}"] = {"camera_model": "pinhole", "intrinsics": intrinsics, "resolution": [640, 480]}
        chain[f"cam{index}"] |= {"distortion_model": model, "distortion_coeffs": distortion}
    chain["cam1"]["T_cn_cnm1"] = [*np.c_[ROTATION, (-baseline, 0.004, 0.003)].tolist(), [0, 0, 0, 1]]
    (path := tmp_path / "camchain.yaml").write_text(yaml.dump(chain))
    project = cv2.projectPoints if model == "radtan" else cv2.fisheye.projectPoints
    assert_pair_triangulates(read_cameras([path]), np.array(distortion), baseline, project)
    (camera,) = read_cameras([path], is_stereo=False)
    assert np.array_equal(camera.projection[:, :3], MATRICES[0])
    with pytest.raises(InputError, match="describes both cameras"):
        read_cameras([path, path])


@pytest.mark.parametrize("is_rectified", [False, True])
def test_the_two_files_of_the_opencv_stereo_sample_are_one_pair(tmp_path, is_rectified):
    distortion, extrinsics = (
        np.array([-0.2, 0.05, 0, 0, 0]),
        {"R": ROTATION, "T": np.array([[-0.1], [0.004], [0.003]])},
    )
    intrinsics = {"M1": MATRICES[0], "D1": distortion, "M2": MATRICES[1], "D2": distortion}
    if is_rectified:
        matrices = cv2.stereoRectify(*intrinsics.values(), (640, 480), *extrinsics.values())
        extrinsics |= dict(zip(("R1", "R2", "P1", "P2"), matrices, strict=False))
    paths = [
        write_file_storage(tmp_path / "intrinsics.yml", image_width=640, image_height=480, **intrinsics),
        write_file_storage(tmp_path / "extrinsics.yml", **extrinsics),
    ]
    assert_pair_triangulates(read_cameras(paths), distortion, 0.1)


@pytest.mark.parametrize(
    ("image_topic", "depth_topic", "expected"),
    [
        ("/rgb/image_raw", "/aligned_depth_to_color/image_raw", [True, True]),
        ("/rgb/image_raw", "/depth_registered/image_rect", [True, False]),
        ("/rgb/image_rect_color", "/depth/image_raw", [False, False]),
        ("/rgb/image_rect_color", "/depth_to_rgb/image_raw", [False, True]),
    ],
)
def test_topic_names_say_which_rgbd_image_has_distortion(tmp_path, image_topic, depth_topic, expected):
    camera = parse_calibration(tmp_path, CALIBRATION_YAML)
    frame = replace(Frame(0, np.zeros((480, 640, 3))), camera=camera, depth_camera=camera)
    frame = describe_rectified(frame, image_topic, depth_topic)
    assert [frame.camera.distortion.any(), frame.depth_camera.distortion.any()] == expected
