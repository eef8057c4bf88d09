"""Gives 3D to the people who have no depth. It follows the others too, to know their size if depth fails."""

from dataclasses import replace

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.bodies import lifting, scale
from symtrack_ros.config import Settings
from symtrack_ros.dbn.step import PersonEstimate
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.results import DepthSource
from symtrack_ros.results.poses import FilteredJoints

DEPTH_SAMPLE_INTERVAL = NANOSECONDS // 5  # ns between samples of the size of a person who has depth


class MonocularBody:
    """One person's lifted body and scale."""

    def __init__(self) -> None:
        self._lifted: lifting.LiftedBody | None = None
        self._scale: scale.MeasuredScale | None = None

    def complete_joints(
        self,
        joints: FilteredJoints,
        estimate: PersonEstimate,
        camera: CameraModel,
        floor_pose: Array | None,
        settings: Settings,
    ) -> FilteredJoints:
        """Return `joints`, with inferred 3D if `estimate` has none. That velocity is camera-relative."""
        previous, image = self._lifted, estimate.image
        if previous and estimate.space and image.stamp - previous.stamp < DEPTH_SAMPLE_INTERVAL:
            return joints
        if previous and previous.stamp == image.stamp:  # a repeated image
            lifted = previous
        else:
            lifted = self._lifted = lifting.lift_body(
                image, camera, previous, settings.upper_body.relief_gain
            )
        sample = None
        if estimate.space:
            is_measured = joints.depth_source == int(DepthSource.MEASURED)
            sample = scale.measure_depth_scale(lifted.points, joints.xyz, is_measured)
        elif floor_pose is not None and settings.bodies.use_floor:
            sample = scale.measure_floor_scale(lifted.points, joints.state, floor_pose, settings.bodies)
        if sample:
            elapsed = (image.stamp - (previous or image).stamp) / NANOSECONDS
            self._scale = scale.update_scale(self._scale, sample, elapsed)
        if estimate.space:
            return joints
        factor, std = scale.combine_with_prior(self._scale, settings.bodies)
        xyz, velocity, covariance = lifting.compute_moments(
            lifted, joints.xy_covariance, factor, std, camera.focal_length
        )
        sources = np.isfinite(xyz[:, 0]) * np.uint8(DepthSource.INFERRED)
        return replace(joints, depth_source=sources, xyz=xyz, velocity=velocity, covariance=covariance)
