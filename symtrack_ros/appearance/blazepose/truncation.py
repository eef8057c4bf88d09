"""The features and targets of the scores for people whose head is outside the image.

They are expressed in the network's next region, mirrored as its input was, so that geometry and feature
maps agree about left and right. Lengths are in sides of that region. A change requires a run of
bench/train_partial_scores.py.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symtrack_ros.appearance.blazepose.features import TWINS
from symtrack_ros.appearance.blazepose.scoring import PoseFeatures, measure_border_distances
from symtrack_ros.appearance.channels import DISTAL_JOINTS, JOINT_TYPES, PARENTS
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region

FRAMING_SCALES = np.array([0.1, 0.1, 0.3, 0.3])  # per logit: x, y, log(side), and tilt in rad
FACING_JOINTS = np.array([[2, 3], [8, 9], [10, 11], [12, 13]])  # shoulders, hips, knees and ankles
FACING_EMBEDDING_SCALE = 0.2


@dataclass(frozen=True)
class TruncationFeatures:
    pose: PoseFeatures

    @cached_property
    def x_sign(self) -> int:
        return -1 if self.pose.region.mirrored else 1

    @cached_property
    def _axes(self) -> Array:
        """(2, 2) the region's x and y sides as columns, in image px."""
        return replace(self.pose.next_region, mirrored=self.x_sign < 0).compute_crop_to_image(1)[:, :2]

    @cached_property
    def _joint_geometry(self) -> Array:
        """(14, 8), with the sides of the unmirrored image."""
        pose, region = self.pose, self.pose.next_region
        xy = pose.body[:, :2] * pose.size
        local_xy = (xy - region.center) @ self._axes / region.side**2
        border = measure_border_distances(xy, *pose.image_size) / region.side
        bone_lengths = np.hypot.reduce(local_xy - local_xy[PARENTS], axis=1)
        evidence = 2 * pose.heat, pose.logits[:, 1:].clip(-6, 6) / 6
        position = np.tanh(border / 0.03), 4 * border.clip(-0.4, 0.4), 12 * bone_lengths
        return np.column_stack([8 * local_xy, *position, *evidence])

    @cached_property
    def geometry(self) -> Array:
        """(features,) the input of the framing scores."""
        pose = self.pose
        joints = self._joint_geometry[TWINS] if pose.region.mirrored else self._joint_geometry
        tilt = math.remainder(pose.next_region.tilt, math.pi / 2)  # from the nearest axis of the image
        crop = 3 * self.x_sign * tilt, self.encode_framing(pose.region).clip(-4, 4)
        return np.concatenate([joints, *crop, 15 * pose.foot_vectors, 1], axis=None, dtype=np.float32)

    @cached_property
    def appearance(self) -> Array:
        """(features,) the input of the truncation and person scores."""
        return np.concatenate([self.geometry / 2, self.pose.compute_deep_features()])

    def compute_facing_features(self) -> Array:
        """Return `appearance`, and the feature map at pairs of joints, which separates back from front."""
        pairs = (self.pose.heat[:, None] * self.pose.embeddings)[FACING_JOINTS].sum(axis=1)
        return np.concatenate([self.appearance, FACING_EMBEDDING_SCALE * pairs], axis=None, dtype=np.float32)

    def compute_joint_features(self) -> Array:
        """Return (14, features) of whether each joint is in the image and at its estimated position."""
        own = self._joint_geometry.copy()
        own[:, 0] = np.abs(own[:, 0])
        return np.hstack([own, own[PARENTS], own[DISTAL_JOINTS], own[TWINS], JOINT_TYPES], dtype=np.float32)

    def encode_framing(self, target: Region) -> Array:
        """Return the (4,) logits that correct the network's next region to `target`."""
        region = self.pose.next_region
        x, y = (target.center - region.center) @ self._axes / region.side**2
        tilt = self.x_sign * math.remainder(target.tilt - region.tilt, math.tau)
        return np.array([x, y, math.log(target.side / region.side), tilt]) / FRAMING_SCALES

    def decode_framing(self, logits: Array) -> Region:
        """The inverse of `encode_framing`."""
        region = self.pose.next_region
        x, y, log_scale, tilt = (logits * FRAMING_SCALES).tolist()
        scaled = replace(
            region, side=region.side * math.exp(log_scale), tilt=region.tilt + self.x_sign * tilt
        )
        return scaled.translate_center(self._axes @ (x, y))
