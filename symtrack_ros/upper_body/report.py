"""Converts a person's estimate to the published `UpperBody`."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.dbn.step import PersonEstimate
from symtrack_ros.dbn.visibility import VISIBLE
from symtrack_ros.results import UpperBody
from symtrack_ros.results.poses import FilteredJoints
from symtrack_ros.skeleton import UPPER_JOINTS

LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_HIP, RIGHT_HIP = (
    WHOLE_BODY.get_point_index(f"{side}_{joint}")
    for joint in ("shoulder", "hip")
    for side in ("left", "right")
)
SHOULDER_JOINTS = slice(2, 4)


def build_upper_body(joints: FilteredJoints, estimate: PersonEstimate) -> UpperBody:
    """`joints` are all 14 of `estimate`."""
    image, space, _ = estimate
    if space:
        points = space.belief.points
    else:
        points = _lift_torso(image.belief.points, image.proposed.relative_depths, image.proposed.scale)
    arrays = {name: values[: len(UPPER_JOINTS)] for name, values in vars(joints).items() if name != "id"}
    nodes = zip(WHOLE_BODY.occlusion_nodes, image.node_probabilities.tolist(), strict=True)
    return UpperBody(
        id=joints.id,
        facing=_compute_facing(points, VISIBLE in image.joint_states[SHOULDER_JOINTS].tolist()),
        head_occluded_by=tuple(node.part for node, probability in nodes if probability > 0.5),
        **arrays,
    )


@njit(cache=True, error_model="numpy")
def _lift_torso(pixels: Array, relative_depths: Array, scale: float) -> Array:
    """Return (P, 3) m from (P, 2) px. Only the shoulders get a depth, which is NaN if none is proposed."""
    points = np.zeros((len(pixels), 3))
    for p in range(len(pixels)):
        points[p, 0], points[p, 1] = pixels[p, 0] / scale, pixels[p, 1] / scale
    half = (relative_depths[LEFT_SHOULDER] - relative_depths[RIGHT_SHOULDER]) / 2
    points[LEFT_SHOULDER, 2], points[RIGHT_SHOULDER, 2] = (half, -half) if half else (np.nan, np.nan)
    return points


@njit(cache=True, error_model="numpy")
def _compute_facing(points: Array, is_known: bool) -> Array:
    """Return the torso's unit normal out of the chest; NaN unless it `is_known`."""
    up, left, normal = np.zeros(3), np.zeros(3), np.zeros(3)
    for d in range(3):
        left[d] = points[LEFT_SHOULDER, d] - points[RIGHT_SHOULDER, d]
        up[d] = (
            points[LEFT_SHOULDER, d] + points[RIGHT_SHOULDER, d] - points[LEFT_HIP, d] - points[RIGHT_HIP, d]
        )
    for d in range(3):
        normal[d] = left[(d + 1) % 3] * up[(d + 2) % 3] - left[(d + 2) % 3] * up[(d + 1) % 3]
    length = np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2)
    for d in range(3):
        normal[d] /= length if is_known else np.nan
    return normal
