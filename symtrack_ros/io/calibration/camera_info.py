"""Converts `CameraInfo` messages to the `Camera` of the images that they accompany."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from symtrack_ros.frames import Camera, Frame
from symtrack_ros.geometry.camera_model import get_rectified_matrix

RECTIFIED_TOPIC = re.compile(r"[/_]rect(ified)?([/_]|$)")  # as image_proc and the drivers name theirs
RAW_DEPTH_TOPIC = re.compile(r"depth_to_(color|rgb)/image_raw")  # of RealSense and Azure Kinect


def to_camera(info: Any) -> Camera:
    """Convert an object with the fields of `sensor_msgs/CameraInfo` to the camera of the published image."""
    names = "kdrp" if hasattr(info, "k") else "KDRP"  # ROS 1 uses upper case
    k, d, r, p = (np.array(getattr(info, name), float) for name in names)
    matrices = k.reshape(3, 3), d, r.reshape(3, 3), p.reshape(3, 4)
    sensor = Camera(info.width, info.height, *matrices, info.distortion_model, info.header.frame_id)
    region = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    return crop_and_bin(sensor, region, (info.binning_x, info.binning_y))


def crop_and_bin(sensor: Camera, region: tuple[int, ...], binning: tuple[int, ...]) -> Camera:
    """Apply a `region` (x, y, width, height) and then `binning` (x, y). In both, 0 means none."""
    x, y, width, height = map(int, region)
    binning_x, binning_y = (max(int(factor), 1) for factor in binning)
    to_image = np.diag([1 / binning_x, 1 / binning_y, 1]) @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
    return replace(
        sensor,
        width=int(width or sensor.width) // binning_x,
        height=int(height or sensor.height) // binning_y,
        matrix=to_image @ sensor.matrix,
        projection=to_image @ sensor.projection,
    )


def describe_rectified(frame: Frame, image_topic: str, depth_topic: str | None = None) -> Frame:
    """Remove the distortion from each calibration of an RGB-D `frame` whose topic is named as rectified.

    Raw and rectified images share one CameraInfo. Only a stereo pair shows which of them it is.
    Depth beside a rectified colour image is rectified too, unless its topic is known to be raw.
    """
    if frame.depth is None and frame.depth_camera is None:
        return frame
    is_color_rectified = RECTIFIED_TOPIC.search(image_topic)
    if frame.camera and is_color_rectified:
        frame = replace(frame, camera=_remove_distortion(frame.camera))
    is_depth_rectified = is_color_rectified or RECTIFIED_TOPIC.search(depth_topic or "")
    if frame.depth_camera and is_depth_rectified and not RAW_DEPTH_TOPIC.search(depth_topic or ""):
        frame = replace(frame, depth_camera=_remove_distortion(frame.depth_camera))
    return frame


def _remove_distortion(camera: Camera) -> Camera:
    return replace(camera, matrix=get_rectified_matrix(camera), distortion=np.zeros(5), model="plumb_bob")
