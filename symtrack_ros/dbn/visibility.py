"""The joints' states, from the proposals' visibility, self-occlusion and the filter's uncertainty."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel, VisibilityTables
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.skeleton import JointState

UNKNOWN, VISIBLE, OCCLUDED, OUTSIDE = (int(state) for state in JointState)


class VisibilityCues(NamedTuple):
    point_visibility: Array  # (P,) probability according to the proposals
    self_occlusion: Array  # (S,) probability that the body occludes the site
    image_shape: tuple[int, ...]


def classify_joints(
    belief: Belief, scale: float, cues: VisibilityCues, model: BodyModel, settings: UpperBodySettings
) -> tuple[Array, Array]:
    """Return the (S,) probability that each site is visible and the (J,) JointState, for a 2D `belief`."""
    std_scale = scale / settings.inflation  # px of the filter's standard deviation for a published metre
    limits = settings.clear_above, settings.seen_within * std_scale, settings.max_spread * std_scale
    return _classify_joints(belief, *cues, model.visibility, limits)


@njit(cache=True, error_model="numpy")
def _classify_joints(
    belief: Belief,
    point_visibility: Array,
    self_occlusion: Array,
    image_shape: tuple[int, ...],
    tables: VisibilityTables,
    limits: tuple[float, float, float],
) -> tuple[Array, Array]:
    sites, joints, joint_points = tables
    min_visibility, max_visible_std, max_std = limits
    site_visibility, states = np.zeros(len(sites)), np.empty(len(joints), np.uint8)
    for site in range(len(sites)):
        if _locate_in_image(sites[site], belief.mean, belief.covariance, image_shape)[0]:
            total = 0.0  # a site beyond a part's end has a negative weight on its start, which is left out
            for p in range(belief.point_count):
                total += max(sites[site, p], 0.0)
                site_visibility[site] += max(sites[site, p], 0.0) * point_visibility[p]
            site_visibility[site] *= (1 - self_occlusion[site]) / total
    for joint in range(len(joints)):
        is_inside, std = _locate_in_image(joints[joint], belief.mean, belief.covariance, image_shape)
        if joint_points[joint] >= 0:
            visibility = site_visibility[joint_points[joint]]
        else:  # a joint between points, such as the neck, is visible if either point is
            visibility = 0.0
            for p in range(belief.point_count):
                visibility = max(visibility, point_visibility[p] * (joints[joint, p] != 0))
        if not std <= max_std:
            states[joint] = UNKNOWN
        elif not is_inside:
            states[joint] = OUTSIDE
        else:
            states[joint] = VISIBLE if visibility > min_visibility and std <= max_visible_std else OCCLUDED
    return site_visibility, states


@njit(cache=True, error_model="numpy")
def _locate_in_image(
    location: Array, mean: Array, covariance: Array, image_shape: tuple[int, ...]
) -> tuple[bool, float]:
    """Return whether `location` is inside the image, and the larger of its two standard deviations."""
    x = y = xx = yy = 0.0
    for p in range(len(location)):
        if location[p] != 0:
            x, y = x + location[p] * mean[2 * p], y + location[p] * mean[2 * p + 1]
            for q in range(len(location)):
                xx += location[p] * location[q] * covariance[2 * p, 2 * q]
                yy += location[p] * location[q] * covariance[2 * p + 1, 2 * q + 1]
    return -0.5 <= x < image_shape[1] - 0.5 and -0.5 <= y < image_shape[0] - 0.5, np.sqrt(max(xx, yy))
