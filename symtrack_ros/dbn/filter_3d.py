"""The filter of one person in space, on the 2D filter's measurements. `depth_update` adds the depths."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn import measurements, motion
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.dbn.measurements import Projection, TemplateVelocities
from symtrack_ros.dbn.relative_depth import apply_relative_depth
from symtrack_ros.dbn.selection import SelectedCandidates
from symtrack_ros.geometry.camera_model import CameraModel

MIN_DEPTH = 0.05  # m
TYPICAL_STATURES = 0.9, 1.1  # times the model's; within these, only the parts' lengths adapt


class SiteSurfaces(NamedTuple):
    """What is known of the surfaces that the depth readings are on."""

    measured: Array  # (S,) bool: the site has a depth of its own in this frame
    occluded: Array  # (S,) probability that its last reading was on an occluder
    variances: Array  # (P,) m² of each point's depth about the belief, over all explanations of the readings
    unmeasured_times: Array  # (P,) s since each point was last measured


class Estimate3D(NamedTuple):
    belief: Belief  # m, in the optical frame; the lengths are in units of `scale`
    scale: float  # m for each m of the model: well under 1 for a child
    camera: CameraModel
    depth_bias: float  # as `DepthSampler.bias`
    depth_stamp: int  # ns: when the body last had a depth
    surfaces: SiteSurfaces


class FrameMotion(NamedTuple):
    """What was measured of the motion since the previous frame."""

    elapsed: float  # s
    origins: Array  # (P, 2) px in the previous frame
    measured: TemplateVelocities
    expected: Array | None  # (P, 2) px from `body_search`, which replace the prediction
    camera_motion: Array | None  # (4, 4) from the previous optical frame to this one


def compute_model_scale(stature: float, model: BodyModel) -> float:
    """Return `Estimate3D.scale` for a person of `stature` m."""
    ratio = stature / model.stature
    return ratio / min(max(ratio, TYPICAL_STATURES[0]), TYPICAL_STATURES[1])


def permute_points(estimate: Estimate3D, order: Array) -> Estimate3D:
    """Return the estimate in which point i is the former point `order[i]`."""
    measured, occluded, variances, times = estimate.surfaces
    sites = np.concatenate([order, np.arange(len(order), len(measured))])
    surfaces = SiteSurfaces(measured[sites], occluded[sites], variances[order], times[order])
    return estimate._replace(belief=estimate.belief.permute_points(order), surfaces=surfaces)


def apply_flow(
    previous: Estimate3D, frame_motion: FrameMotion, model: BodyModel, settings: UpperBodySettings
) -> Estimate3D:
    """Predict, and apply the templates' motion less that caused by the camera's own."""
    belief, camera, (elapsed, origins, measured, expected, camera_motion) = (
        previous.belief,
        previous.camera,
        frame_motion,
    )
    rays = camera.unproject_pixels(np.concatenate([origins, origins + measured.velocities * elapsed]))
    new_rays = rays[len(origins) :]
    shifts = new_rays - rays[: len(origins)]
    if camera_motion is not None:
        belief = motion.apply_camera_motion(belief, camera_motion)
        shifts -= _project_to_rays(belief.points) - _project_to_rays(previous.belief.points)
    belief = motion.predict_belief(belief, previous.scale, elapsed, model, settings)
    if expected is not None:
        targets = np.column_stack([camera.unproject_pixels(expected), np.ones(len(expected))])
        belief = motion.shift_prediction(belief, targets * belief.points[:, 2:] - belief.points, elapsed)
    jacobians, _ = _linearize_projection(belief.mean, new_rays, camera.focal_length)
    undistorted = measured._replace(velocities=shifts * (camera.focal_length / elapsed))
    belief, _ = measurements.apply_templates(belief, jacobians, undistorted, model, settings)
    _, occluded, variances, times = previous.surfaces
    occluded = occluded * math.exp(-elapsed / settings.occluder_memory)
    surfaces = SiteSurfaces(np.zeros(len(occluded), bool), occluded, variances, times + elapsed)
    return Estimate3D(belief, *previous[1:-1], surfaces)


def apply_candidates(
    estimate: Estimate3D,
    image_estimate: Estimate2D,
    selected: SelectedCandidates,
    model: BodyModel,
    settings: UpperBodySettings,
) -> Estimate3D:
    """Apply the rays and the relative depths of `selected` candidates."""
    camera, proposed = estimate.camera, image_estimate.proposed
    rays = camera.unproject_pixels(selected.pixels)
    projection = Projection(*_linearize_projection(estimate.belief.mean, rays, camera.focal_length))
    undistorted = selected._replace(pixels=projection.offsets)
    belief = measurements.apply_candidates(estimate.belief, projection, undistorted, proposed.scale, settings)
    depths = selected.relative_depths, proposed.relative_depths
    belief = apply_relative_depth(belief, depths, estimate.scale, model, settings)
    return estimate._replace(belief=belief)


def _project_to_rays(points: Array) -> Array:
    return points[:, :2] / np.maximum(points[:, 2:], MIN_DEPTH)


@njit(cache=True, fastmath=True, error_model="numpy")
def _linearize_projection(mean: Array, rays: Array, focal_length: float) -> tuple[Array, Array]:
    """Return the fields of a Projection: the pinhole about each of (P, 2) `rays` at its point's depth."""
    jacobians, offsets = np.zeros((len(rays), 2, 3)), np.empty((len(rays), 2))
    for p in range(len(rays)):
        zoom = focal_length / max(mean[3 * p + 2], MIN_DEPTH)
        for a in range(2):
            offsets[p, a] = focal_length * rays[p, a]
            jacobians[p, a, a], jacobians[p, a, 2] = zoom, -zoom * rays[p, a]
    return jacobians, offsets
