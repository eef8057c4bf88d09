"""Converts the key-value trees of ROS's, OpenCV's and Kalibr's calibration files to cameras."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import omit_nulls, to_float_array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera
from symtrack_ros.geometry.rectification import rectify_pair
from symtrack_ros.io.calibration.camera_info import crop_and_bin

Tree = dict[str, Any]

_MATRIX_KEYS = ("camera_matrix", "cameraMatrix", "K", "k")
_DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "distCoeffs", "D", "d")
_SIZE_KEYS = ("image_size", "imageSize", "cameraResolution")
_STEREO_MATRIX_KEYS = ("M{}", "K{}", "cameraMatrix{}")  # with the camera's number
_STEREO_DISTORTION_KEYS = ("D{}", "distCoeffs{}")
_KALIBR_MODELS = {"radtan": "plumb_bob", "none": "plumb_bob", "equidistant": "equidistant"}


def parse_cameras(tree: Tree, is_stereo: bool) -> tuple[Camera, ...]:
    """Return one camera or, if `tree` describes a pair and `is_stereo`, the left and the right one."""
    try:
        if "cam0" in tree:
            return _parse_camchain(tree, is_stereo)
        if any(key.format(1) in tree for key in _STEREO_MATRIX_KEYS):
            return _parse_opencv_pair(tree, is_stereo)
        if any(key in tree for key in _MATRIX_KEYS):
            return (_parse_single_camera(tree),)
    except KeyError as error:
        raise InputError(f"the calibration lacks the key {error}") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"invalid calibration: {error!s:.200}") from error
    raise InputError("not a calibration of ROS, OpenCV or Kalibr: it lacks camera_matrix, k, M1 and cam0")


def _parse_single_camera(tree: Tree) -> Camera:
    """Parse a file of ROS's `camera_calibration`, a CameraInfo message, or OpenCV's FileStorage."""
    camera = _parse_intrinsics(tree, _MATRIX_KEYS, _DISTORTION_KEYS)
    if any(key in tree for key in ("projection_matrix", "p", "P")):
        camera = replace(
            camera,
            rectification=_parse_array(tree, ("rectification_matrix", "r", "R"), 3, 3),
            projection=_parse_array(tree, ("projection_matrix", "p", "P"), 3, 4),
        )
    roi = tree.get("roi", {})
    region = [roi.get(key) or 0 for key in ("x_offset", "y_offset", "width", "height")]
    binning = [tree.get(key, 0) for key in ("binning_x", "binning_y")]
    return crop_and_bin(
        camera, tuple(to_float_array(region, "roi")), tuple(to_float_array(binning, "binning"))
    )


def _parse_opencv_pair(tree: Tree, is_stereo: bool) -> tuple[Camera, ...]:
    def parse_camera(number: int) -> Camera:
        keys = (_STEREO_MATRIX_KEYS, _STEREO_DISTORTION_KEYS)
        return _parse_intrinsics(tree, *(tuple(key.format(number) for key in group) for group in keys))

    if not is_stereo:
        return (parse_camera(1),)
    if "P1" not in tree:
        rotation, translation = _parse_array(tree, ("R",), 3, 3), _parse_array(tree, ("T",), 3)
        return _order_pair(*rectify_pair(parse_camera(1), parse_camera(2), rotation, translation))
    first, second = (
        replace(
            parse_camera(number),
            rectification=_parse_array(tree, (f"R{number}",), 3, 3),
            projection=_parse_array(tree, (f"P{number}",), 3, 4),
        )
        for number in (1, 2)
    )
    return _order_pair(first, second)


def _parse_intrinsics(tree: Tree, matrix_keys: tuple[str, ...], distortion_keys: tuple[str, ...]) -> Camera:
    matrix, distortion = _parse_array(tree, matrix_keys, 3, 3), _parse_array(tree, distortion_keys, -1)
    model = tree.get("distortion_model")
    if model is None and "fisheye_model" in tree:  # as OpenCV's calibration tutorial writes
        model = "equidistant" if int(tree["fisheye_model"]) else "plumb_bob"
    if model is None and len(distortion) == 4 and distortion.any() and "projection_matrix" not in tree:
        raise InputError(
            "4 distortion coefficients fit two models; add distortion_model: equidistant or plumb_bob"
        )
    return _build_camera(_parse_size(tree), matrix, distortion, str(model or "plumb_bob"))


def _parse_size(tree: Tree) -> Array:
    if any(key in tree for key in _SIZE_KEYS):
        return _parse_array(tree, _SIZE_KEYS, 2)
    return np.concatenate([_parse_array(tree, (f"image_{side}", side), 1) for side in ("width", "height")])


def _parse_camchain(tree: Tree, is_stereo: bool) -> tuple[Camera, ...]:
    first = _parse_kalibr_camera(tree, "cam0")
    if not (is_stereo and "cam1" in tree):
        return (first,)
    if "cam2" in tree:
        logging.warning("the camchain has more than two cameras; cam0 and cam1 are the pair")
    second = _parse_kalibr_camera(tree, "cam1")
    transform = _parse_array(tree["cam1"], ("T_cn_cnm1",), 4, 4)
    return _order_pair(*rectify_pair(first, second, transform[:3, :3], transform[:3, 3]))


def _parse_kalibr_camera(tree: Tree, name: str) -> Camera:
    fields = omit_nulls(tree[name])
    camera_model, distortion_model = fields.get("camera_model", "pinhole"), fields["distortion_model"]
    if camera_model != "pinhole" or distortion_model not in _KALIBR_MODELS:
        raise InputError(
            f"{name} has the unsupported model {camera_model!s:.20}-{distortion_model!s:.20}; "
            "calibrate with pinhole-radtan or pinhole-equi"
        )
    fx, fy, cx, cy = _parse_array(fields, ("intrinsics",), 4)
    distortion = (
        np.zeros(4) if distortion_model == "none" else _parse_array(fields, ("distortion_coeffs",), 4)
    )
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return _build_camera(
        _parse_array(fields, ("resolution",), 2), matrix, distortion, _KALIBR_MODELS[distortion_model]
    )


def _build_camera(size: Array, matrix: Array, distortion: Array, model: str) -> Camera:
    """Return a camera that is not part of a pair."""
    projection = np.column_stack([matrix, np.zeros(3)])
    return Camera(int(size[0]), int(size[1]), matrix, distortion, np.eye(3), projection, model)


def _order_pair(first: Camera, second: Camera) -> tuple[Camera, Camera]:
    """Return the left and the right camera of a rectified pair. The P of `second` has the baseline."""
    if second.projection[0, 3] <= abs(second.projection[1, 3]):
        return first, second
    logging.warning("the calibration's second camera is the left one, so its images must be the main input")
    offset = np.column_stack([np.zeros((3, 3)), second.projection[:, 3]])
    left, right = (replace(camera, projection=camera.projection - offset) for camera in (second, first))
    return left, right


def _parse_array(tree: Tree, keys: tuple[str, ...], *shape: int) -> Array:
    """Return the value of the first of `keys` in `tree`: a list, or a mapping with the list as `data`."""
    key = next((key for key in keys if key in tree), keys[0])
    value = tree[key]
    array = to_float_array(value["data"] if isinstance(value, dict) else value, key)
    if -1 not in shape and array.size != np.prod(shape):
        raise ValueError(f"{key} has {array.size} numbers, expected {np.prod(shape)}")
    if np.isnan(array).any():
        raise ValueError(f"{key} holds NaN or an empty value")
    return array.reshape(shape)
