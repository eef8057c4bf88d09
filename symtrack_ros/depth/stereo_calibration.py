"""A validated stereo calibration, and its alignment as last measured in the images."""

from dataclasses import replace

import numpy as np

from symtrack_ros.arrays import Array, to_readonly
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.calibration_check import StereoAlignment, estimate_alignment
from symtrack_ros.depth.stereo import StereoSampler
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Camera, Frame
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.templates.patches import NO_MAP

CHECK_INTERVAL = 3 * NANOSECONDS
RECHECK_INTERVAL = 3 * NANOSECONDS // 10  # after a fault, an inconclusive check or failed matches
MIN_BASELINE, MAX_BASELINE = 0.005, 2.0  # m


class StereoCalibration:
    def __init__(self, left: Camera, right: Camera, images: str) -> None:
        """`images` is the setting `upper_body.images`: with "auto", raw and rectified are both hypotheses."""
        left, right = _convert_oak_pair(left, right)
        self._focal_baseline = _compute_focal_baseline(left.projection, right.projection)
        self._disparity_offset = float(left.projection[0, 2] - right.projection[0, 2])
        raw_flags = {"auto": (True, False), "raw": (True,), "rectified": (False,)}[images]
        self._hypotheses = [(CameraModel(left, raw), CameraModel(right, raw)) for raw in raw_flags]
        self._remaps = [(_build_remap(left), _build_remap(right)) for left, right in self._hypotheses]
        self._alignment: StereoAlignment | None = None
        self._fault = ""
        self._check_stamp: int | None = None

    def create_sampler(
        self, frame: Frame, right: Array, settings: UpperBodySettings, matches_failed: bool
    ) -> StereoSampler:
        """Check the alignment when that is due. Raises InputError while the last check has failed."""
        is_suspect = matches_failed or self._fault or not self._alignment
        interval = RECHECK_INTERVAL if is_suspect else CHECK_INTERVAL
        if self._check_stamp is None or frame.stamp - self._check_stamp >= interval:
            self._check_alignment(frame, right, settings.max_misalignment)
        if self._fault:
            raise InputError(self._fault)
        alignment = self._alignment or StereoAlignment()
        # The columns are assumed to be as misaligned as the rows.
        disparity_bias = float(np.hypot(settings.disparity_bias, alignment.row_offset))
        return StereoSampler(
            (to_readonly(frame.image), to_readonly(right)),
            self._remaps[alignment.hypothesis],
            self._hypotheses[alignment.hypothesis][0],
            self._focal_baseline,
            self._disparity_offset,
            alignment,
            disparity_bias / self._focal_baseline,
            (frame.get_right_stamp() - frame.stamp) / NANOSECONDS,
        )

    def _check_alignment(self, frame: Frame, right: Array, max_row_error: float) -> None:
        self._check_stamp, self._fault = frame.stamp, ""
        try:
            alignment = estimate_alignment(frame.image, right, self._hypotheses, max_row_error)
            self._alignment = alignment or self._alignment
        except InputError as error:
            self._fault = str(error)


def _convert_oak_pair(left: Camera, right: Camera) -> tuple[Camera, Camera]:
    """Return a pair of depthai-ros in ROS's convention, and any other pair unchanged.

    That driver copies each K into its P, whereas the device rectifies both images to the right K.
    The negative baseline is in the left P. With `i_reverse_stereo_socket_order` it is in the right P,
    and the two Rs are exchanged.
    """
    if not all(np.allclose(camera.projection[:, :3], camera.matrix) for camera in (left, right)):
        return left, right
    left_tx, right_tx = (camera.projection[0, 3] / camera.matrix[0, 0] for camera in (left, right))
    has_common_rows = np.allclose(left.matrix[1], right.matrix[1], rtol=1e-4)
    is_reversed = left_tx == 0 > right_tx and not has_common_rows and left.model == "rational_polynomial"
    if not (left_tx < 0 == right_tx or is_reversed):
        return left, right
    rotations = [camera.rectification for camera in ((right, left) if is_reversed else (left, right))]
    if not has_common_rows and np.allclose(rotations, np.eye(3)):
        raise InputError(
            "the stereo calibration lacks the rotation between the cameras: use rectified images"
        )
    projection = right.matrix @ np.column_stack([np.eye(3), [left_tx + right_tx, 0, 0]])
    return (
        replace(left, rectification=rotations[0], projection=right.matrix @ np.eye(3, 4)),
        replace(right, rectification=rotations[1], projection=projection),
    )


def _build_remap(camera: CameraModel) -> Array:
    return NO_MAP if camera.is_rectified else camera.build_rectification_map()


def _compute_focal_baseline(left: Array, right: Array) -> float:
    """Return the focal length times the baseline, from the two (3, 4) projection matrices."""
    if min(left[0, 0], right[0, 0]) <= 0:
        raise InputError("the stereo calibration's projection P is zero")
    horizontal, vertical = left[:2, 3] - right[:2, 3]
    if abs(vertical) > abs(horizontal):
        raise InputError("the stereo cameras are one above the other; only pairs side by side are supported")
    if horizontal < 0:
        raise InputError("the left and right cameras are swapped: the calibration's baseline is negative")
    if horizontal == 0:
        raise InputError("the stereo calibration's baseline is zero: the right camera's P has no Tx")
    if not MIN_BASELINE <= (baseline := horizontal / left[0, 0]) <= MAX_BASELINE:
        raise InputError(
            f"the stereo calibration's baseline is {baseline:.3g} m, "
            f"not {MIN_BASELINE:g} to {MAX_BASELINE:g} m: is Tx in metres?"
        )
    if not np.allclose(left.diagonal(), right.diagonal(), rtol=1e-3):
        raise InputError("the two cameras' projections P differ in focal length: calibrate them as a pair")
    return float(horizontal)
