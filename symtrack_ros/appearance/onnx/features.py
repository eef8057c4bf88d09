"""The feature vectors of the four scores. A change requires a run of bench/train_onnx_scores.py.

They use only peaks, so they depend neither on the kind of output nor on the width of its blobs. Users' score
files depend on every column here: a change also requires a new `scores.FORMAT_VERSION` and a migration.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.channels import (
    CHANNELS,
    DISTAL_JOINTS,
    IS_TRUNK,
    JOINT_GROUPS,
    JOINT_TYPES,
    OWN_SLOTS,
    PARENTS,
    PEAK_COUNT,
    TWIN_CHANNELS,
)
from symtrack_ros.appearance.onnx.pose import BONE_LENGTHS, TEMPLATE, Pose, Run
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.capsules import ENDS_AT_JOINT, measure_body_offsets
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.skeleton import BODY14

PEAK_RADIUS = 0.045  # body lengths over which a peak's score decays
FRONTAL_WIDTH = 0.19  # body lengths between the shoulders
MIN_TURN = 0.2  # the sine of the yaw, below which its sign is unknown
DEPTH_GAIN = 5.0  # the DBN expects depths that are exaggerated as BlazePose's are
SIDE_SIGNS = np.array([0, 0, *[1, -1] * 6])
GROUP_MEANS = (np.arange(3)[:, None] == JOINT_GROUPS) * (CHANNELS >= 2) / 4


@dataclass(frozen=True)
class Features:
    """Lengths are in body lengths."""

    run: Run
    pose: Pose

    @cached_property
    def peaks(self) -> Array:
        """(14, PEAK_COUNT, 3) of the channels. A limb joint's first one is that of `pose`."""
        peaks = self.run.peaks[3:].copy()
        peaks[2:, 0, :2] = self.pose.joints[2:]
        peaks[2:, :, 2] *= self.pose.scores[2:, None] > 0
        return peaks

    @cached_property
    def is_valid(self) -> Array:
        """(14, PEAK_COUNT) which of `peaks` are candidates."""
        return (self.peaks[..., 2] > 0) | (np.arange(PEAK_COUNT) == 0)

    @cached_property
    def _pair_locations(self) -> Array:
        """(14, 2 * PEAK_COUNT, 2) px: the peaks of each channel's pair, left first."""
        return self.peaks[..., :2].reshape(7, -1, 2).repeat(2, axis=0)

    @cached_property
    def body(self) -> Array:
        """(14, 3) the joints, with a depth of 0."""
        return np.column_stack([self.pose.joints / self.pose.size, np.zeros(14)])

    @cached_property
    def location(self) -> Array:
        """(14, 2 * PEAK_COUNT, features) of whether each channel's joint is at each peak of its pair."""
        responses, best = self._responses, self.peaks[:, :1, 2]
        parents = self.pose.joints[np.stack([PARENTS, BODY14.twins[PARENTS]])][:, :, None]
        lengths = np.hypot.reduce(self._pair_locations - parents, axis=3) / self.pose.size
        stretch = np.tanh(5 * (lengths - BONE_LENGTHS[:, None]).clip(0)) * (CHANNELS >= 4)[:, None]
        columns = (
            *(2 * responses - 1, 2 * responses[TWIN_CHANNELS] - 1, np.log(responses + 0.02) / 2),
            *(responses / (best + 0.01), responses[TWIN_CHANNELS] / (best[TWIN_CHANNELS] + 0.01)),
            *(2 * best - 1, 2 * best[TWIN_CHANNELS] - 1, *stretch, self._twin_overlaps[:, None]),
            *(2 * self._mean_score - 1, 1.0, *JOINT_TYPES.T[..., None]),
        )
        return _stack_columns(columns, responses.shape)

    @cached_property
    def sides(self) -> Array:
        """(3, features) of whether the network has the sides of the torso, the arms and the legs right."""
        own, other = self._responses[CHANNELS, OWN_SLOTS], self._responses[TWIN_CHANNELS, OWN_SLOTS]
        margins, (facing, face, _) = 2 * GROUP_MEANS @ ((own - other) / (own + 0.05)) - 1, self._view
        columns = margins, margins[0], margins.mean(), 2 * GROUP_MEANS @ own - 1, facing, abs(facing)
        return _stack_columns((*columns, face, facing * face, *np.eye(3)), (3,))

    @cached_property
    def visibility(self) -> Array:
        """(14, features) of whether each joint is visible."""
        scores, (facing, face, turn) = 2 * self.pose.scores - 1, self._view
        overlaps = np.exp(-(measure_body_offsets(self.body, self.body)[0] ** 2) / 2) * ~ENDS_AT_JOINT
        trunk, limb = (overlaps[:, mask].max(axis=1) for mask in (IS_TRUNK, ~IS_TRUNK))
        far_side = SIDE_SIGNS * turn
        columns = (
            *(scores[joints] for joints in (CHANNELS, BODY14.twins, PARENTS, DISTAL_JOINTS)),
            *(np.log(self.pose.scores + 0.02) / 2, 2 * self._mean_score - 1, self._stretch),
            *(trunk, limb, self._twin_overlaps, facing, abs(facing), face),
            *(far_side, far_side * (1 - abs(facing)), far_side * trunk, 1.0, *JOINT_TYPES.T),
        )
        return _stack_columns(columns, (14,))

    @cached_property
    def person(self) -> Array:
        """(features,) of whether the pose is a person's."""
        scores, is_inside = self.pose.scores, is_inside_image(self.pose.joints, *self.run.image_size)
        weights = scores / (scores.sum() + 1e-6)
        second_scores = self.run.peaks[:, 1, 2].sum() / (self.run.peaks[:, 0, 2].sum() + 1e-6)
        values = (
            2 * np.sort(scores)[[-1, -3, -5, -8, -11]] - 1,
            scores @ JOINT_TYPES - 1,
            2 * self.run.peaks[:3, 0, 2].mean() - 1,
            (2 * self._mean_score - 1, is_inside.mean(), 3 * second_scores),
            3
            * weights
            @ np.column_stack([self._twin_overlaps, self._stretch.clip(0), self._stretch.clip(None, 0)]),
            (math.log(self.pose.size / self.run.region.side), 1),
        )
        return np.concatenate(values, axis=None, dtype=np.float32)

    def estimate_depths(self) -> Array:
        """Return (14,) for `CandidatePool.depth`: only the turn of the whole body, or 0 in a frontal view."""
        cos, turn = min(abs(channels.compute_signed_width(self.body)) / FRONTAL_WIDTH, 1), self._view[2]
        sin = math.sqrt(1 - cos**2) * turn
        return DEPTH_GAIN * sin * TEMPLATE[:, 0] + 1e-3 if abs(sin) > MIN_TURN else np.zeros(14)

    @cached_property
    def _responses(self) -> Array:
        """(14, 2 * PEAK_COUNT) each channel's score at the peaks of its pair."""
        offsets = self._pair_locations[:, :, None] - self.peaks[:, None, :, :2]
        decay = np.exp(-(offsets**2).sum(axis=3) / (2 * (PEAK_RADIUS * self.pose.size) ** 2))
        return (self.peaks[:, None, :, 2] * decay).max(axis=2)

    @cached_property
    def _twin_overlaps(self) -> Array:
        distances = np.hypot.reduce(self.body - self.body[BODY14.twins], axis=1)
        return np.exp(-distances / 0.06) * (CHANNELS >= 2)

    @cached_property
    def _stretch(self) -> Array:
        """(14,) from -1 to 1: each bone's length against the template's."""
        return np.tanh(5 * (np.hypot.reduce(self.body - self.body[PARENTS], axis=1) - BONE_LENGTHS))

    @cached_property
    def _mean_score(self) -> float:
        """Of the joints in the image."""
        inside_count = is_inside_image(self.pose.joints, *self.run.image_size).sum()
        return float(self.pose.scores.sum() / max(inside_count, 4))

    @cached_property
    def _view(self) -> tuple[float, float, float]:
        """The shoulders' sign of a front view; the face's relative score; the nose's turn to the right."""
        peaks, tilt = self.run.peaks[:, 0], self.run.region.tilt
        facing = math.tanh(channels.compute_signed_width(self.body) / channels.PROFILE_WIDTH / 2)
        face = peaks[:3, 2].mean() / (peaks[3:7, 2].mean() + 0.05) - 0.8
        turn = (peaks[0, :2] - self.pose.joints[0]) @ (math.cos(tilt), math.sin(tilt)) / self.pose.size
        return facing, math.tanh(2 * face), math.tanh(turn / 0.04) * min(3 * peaks[0, 2], 1)


def _stack_columns(columns: tuple[Array | float, ...], shape: tuple[int, ...]) -> Array:
    """Broadcast each of `columns` to `shape`."""
    stacked = np.empty((*shape, len(columns)), np.float32)
    for index, column in enumerate(columns):
        stacked[..., index] = column
    return stacked
