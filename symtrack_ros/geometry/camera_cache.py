"""Builds the model of a frame's camera once for each calibration."""

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.frames import Camera, Frame
from symtrack_ros.geometry.camera_model import CameraModel, get_calibration_arrays, validate_calibration


class CameraCache:
    def __init__(self) -> None:
        self._key: object = None
        self._model: CameraModel

    def get_model(self, frame: Frame, settings: UpperBodySettings) -> CameraModel:
        """Raise InputError if `frame` has no valid calibration."""
        key = build_calibration_key(settings, (frame.camera, frame.image))
        if key != self._key:
            camera = validate_calibration(frame.camera, frame.image.shape[1::-1], "left")
            self._model, self._key = CameraModel(camera, settings.images != "rectified"), key
        return self._model


def build_calibration_key(settings: UpperBodySettings, *inputs: tuple[Camera | None, Array]) -> object:
    """Return a value that changes when a calibration, an image's size or `settings.images` does."""
    key: list[object] = [settings.images]
    for camera, image in inputs:
        key += [image.shape, camera and (camera.width, camera.height, camera.model)]
        key += [values.tobytes() for values in get_calibration_arrays(camera)] if camera else []
    return key
