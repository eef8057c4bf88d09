"""Converts calibration files and `CameraInfo` messages to `Camera`."""

from symtrack_ros.io.calibration.camera_info import describe_rectified, to_camera
from symtrack_ros.io.calibration.files import read_cameras

__all__ = ["describe_rectified", "read_cameras", "to_camera"]
