"""Validates each frame's 3D input, and creates its `DepthSampler` or names the fault."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.depth_image import DepthImageSampler
from symtrack_ros.depth.registration import DepthWarp, register_depth
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.depth.stereo_calibration import StereoCalibration
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.camera_cache import build_calibration_key
from symtrack_ros.geometry.camera_model import CameraModel, validate_calibration
from symtrack_ros.streams.image_health import is_same_image


class MissingDepthError(InputError):
    """One frame's 3D input is absent or frozen. Unlike other faults, this leaves earlier depths valid."""


class DepthRig:
    def __init__(self) -> None:
        self._previous: Frame | None = None
        self._calibration_key: object = None  # what `_camera` or `_stereo` was built from
        self._camera: CameraModel
        self._warp: DepthWarp | None = None
        self._stereo: StereoCalibration
        self._partner = ""  # "depth" or "right", once such an image has arrived

    def create_sampler(
        self, frame: Frame, settings: UpperBodySettings, matches_failed: bool = False
    ) -> DepthSampler | None:
        """Return None for a single camera. Raises InputError, with the cause, for unusable 3D input.

        `matches_failed` says that the previous frame gave few depths, so that a pair is checked sooner.
        """
        previous, self._previous = self._previous, frame
        if frame.depth is not None:
            self._partner = "depth"
            self._validate_depth(frame, frame.depth, previous, settings)
            return DepthImageSampler(frame.depth, self._camera, settings.depth_noise, self._warp)
        if frame.right is not None:
            self._partner = "right"
            self._validate_stereo(frame, frame.right, previous, settings)
            return self._stereo.create_sampler(frame, frame.right, settings, matches_failed)
        if partner := "depth" if frame.depth_camera else "right" if frame.right_camera else self._partner:
            raise MissingDepthError(f"the {partner} image is missing")
        return None

    def _validate_depth(
        self, frame: Frame, depth: Array, previous: Frame | None, settings: UpperBodySettings
    ) -> None:
        key = build_calibration_key(settings, (frame.camera, frame.image), (frame.depth_camera, depth))
        if key != self._calibration_key:
            camera = validate_calibration(frame.camera, frame.image.shape[1::-1], "colour")
            is_raw = settings.images != "rectified"
            warp = register_depth(camera, frame.depth_camera, depth.shape[1::-1])
            self._camera, self._warp = CameraModel(camera, is_raw), warp if is_raw else None
            self._calibration_key = key
        color_frame = frame.frame_id or (frame.camera.frame_id if frame.camera else "")
        depth_frame = frame.depth_camera.frame_id if frame.depth_camera else ""
        if color_frame and depth_frame and color_frame.lstrip("/") != depth_frame.lstrip("/"):
            raise InputError(
                f"the depth image is in the frame {depth_frame!r}, not {color_frame!r}: use aligned depth"
            )
        if (
            previous
            and is_same_image(depth, previous.depth)
            and not is_same_image(frame.image, previous.image)
        ):
            raise MissingDepthError(f"the depth image is {'frozen' if np.any(depth > 0) else 'empty'}")

    def _validate_stereo(
        self, frame: Frame, right: Array, previous: Frame | None, settings: UpperBodySettings
    ) -> None:
        key = build_calibration_key(settings, (frame.camera, frame.image), (frame.right_camera, right))
        if key != self._calibration_key:
            left_camera = validate_calibration(frame.camera, frame.image.shape[1::-1], "left")
            right_camera = validate_calibration(frame.right_camera, right.shape[1::-1], "right")
            if right.shape != frame.image.shape:
                sizes = f"{_format_size(frame.image)} and {_format_size(right)}"
                raise InputError(f"the left and right images differ in size: {sizes}")
            self._stereo = StereoCalibration(left_camera, right_camera, settings.images)
            self._calibration_key = key
        if not previous or previous.right is None:
            return
        right_repeats = is_same_image(right, previous.right)
        if right_repeats != is_same_image(frame.image, previous.image):
            raise MissingDepthError(f"the {'right' if right_repeats else 'left'} image is frozen")


def _format_size(image: Array) -> str:
    return "x".join(map(str, image.shape[1::-1]))
