"""Converts a track and its fit to the published `Hand`, in the output frame."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.hands import gestures
from symtrack_ros.hands.arms import HEAD, Arm
from symtrack_ros.hands.fitting import HandFit, to_points
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results import DepthSource, Hand, HandShape
from symtrack_ros.results.hands import PALM_POINTS
from symtrack_ros.skeleton import JointState

DEPTH_EXPIRY = 0.5  # s for which 3D is inferred from the size in the image
POSITION_FLOOR, ROTATION_FLOOR = 0.005, math.radians(7)  # m and rad: standard deviations that are added
INFERRED_DEPTH_STD = 0.06  # of the distance
HIDDEN_SPEED, HIDDEN_TURN_RATE = 0.5, 3.0  # m/s and rad/s: standard deviations of a hidden hand's motion
CONFIDENCE_TIME = 0.2  # s: the time constant of a hidden hand's confidence
VELOCITY_TIME = 0.05  # s: the time constant of the velocity's low-pass filter
# The columns are the published axes in those of the model, which are left-handed for a left hand.
_PALM_AXES = {"left": np.eye(3)[:, [1, 0, 2]], "right": np.eye(3)[:, [1, 0, 2]] * [1, -1, 1]}


@dataclass
class HandReporter:
    """Takes the frames of one hand in order. Velocities are relative to the most stationary known frame."""

    fit: HandFit | None = None  # of the latest frame in which it was visible
    _shape: HandShape = HandShape.OTHER
    _position: Array | None = None  # (3,) m in that frame, named by `_pose_field`
    _pose_field: str = ""
    _stamp: int = 0  # ns
    _velocity: Array = field(default_factory=lambda: np.zeros(3))

    def build_hand(
        self, track: HandTrack, rays: Array, frame: Frame, arm: Arm | None, depth_bias: float
    ) -> Hand:
        """Return the hand in the optical frame. `rays` are those of `track.xy`."""
        fit = self.fit
        assert fit
        is_inside = is_inside_image(track.xy, *frame.image.shape[1::-1])
        is_visible = track.visible_stamp == frame.stamp
        age = math.inf if fit.depth_stamp is None else (frame.stamp - fit.depth_stamp) / NANOSECONDS
        source = (
            DepthSource.ABSENT
            if age > DEPTH_EXPIRY
            else DepthSource.INFERRED
            if age
            else DepthSource.MEASURED
        )
        self._shape = shape = (
            gestures.estimate_shape(track, fit, arm, self._shape) if is_visible else HandShape.OTHER
        )
        xyz = to_points(rays, fit.points[:, 2] * (1 if source else np.nan))
        direction, pointing_std = np.full(3, np.nan), math.nan
        if source and shape == HandShape.POINTING:
            direction, pointing_std = gestures.estimate_pointing(fit, arm.body.xyz[HEAD] if arm else None)
        position = xyz[PALM_POINTS].sum(axis=0) / len(PALM_POINTS)
        depth_variance = (depth_bias * position[2]) ** 2 + (INFERRED_DEPTH_STD**2 if age else 0)
        hidden_time = (frame.stamp - track.visible_stamp) / NANOSECONDS
        covariance = _compute_palm_covariance(fit, hidden_time)
        covariance[:3, :3] += depth_variance * np.outer(position, position)
        side_probability = expit(track.right_logit if track.side == "right" else -track.right_logit)
        return Hand(
            track.id,
            track.person_id,
            track.side,
            JointState.VISIBLE if is_visible else JointState.OCCLUDED,
            float(track.presence * side_probability * math.exp(-hidden_time / CONFIDENCE_TIME)),
            shape,
            track.xy,
            fit.hidden | ~is_inside | (not is_visible),
            source,
            xyz,
            fit.pose.axes @ _PALM_AXES[fit.side],
            self._update_velocity(position, frame),
            covariance,
            direction,
            pointing_std,
        )

    def _update_velocity(self, position: Array, frame: Frame) -> Array:
        """Return (3,) m/s in the optical frame's axes; 0 in a hand's first frame with 3D."""
        pose_field = next((name for name in ("pose", "target_pose") if getattr(frame, name) is not None), "")
        pose = getattr(frame, pose_field) if pose_field else np.eye(4)
        position, previous = pose[:3, :3] @ position + pose[:3, 3], self._position
        if previous is None or pose_field != self._pose_field or not np.isfinite(previous).all():
            self._velocity = 0 * position
        else:
            elapsed = (frame.stamp - self._stamp) / NANOSECONDS
            gain = -math.expm1(-elapsed / VELOCITY_TIME)
            self._velocity = self._velocity + gain * ((position - previous) / elapsed - self._velocity)
        self._position, self._pose_field, self._stamp = position, pose_field, frame.stamp
        return self._velocity @ pose[:3, :3]


def transform_hand(hand: Hand, pose: Array) -> Hand:
    """Apply the (4, 4) `pose` to everything in 3D."""
    rotation = pose[:3, :3]
    both = np.kron(np.eye(2), rotation)
    return replace(
        hand,
        xyz=hand.xyz @ rotation.T + pose[:3, 3],
        palm_orientation=rotation @ hand.palm_orientation,
        palm_velocity=rotation @ hand.palm_velocity,
        palm_covariance=both @ hand.palm_covariance @ both.T,
        pointing_direction=rotation @ hand.pointing_direction,
    )


def _compute_palm_covariance(fit: HandFit, hidden_time: float) -> Array:
    floors = (
        math.hypot(POSITION_FLOOR, hidden_time * HIDDEN_SPEED),
        math.hypot(ROTATION_FLOOR, hidden_time * HIDDEN_TURN_RATE),
    )
    return fit.palm_jacobian @ fit.covariance @ fit.palm_jacobian.T + np.diag(np.repeat(floors, 3) ** 2)
