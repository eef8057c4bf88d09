"""Classifies the occluder of each occluded joint, and orders the joints by depth."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.capsules import CAPSULE_ENDS, ENDS_AT_JOINT, ENDS_AT_TWIN, measure_image_distances
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.results import Person
from symtrack_ros.skeleton import BODY14, JointState, Occluder
from symtrack_ros.tracking.publishing import SkeletonEstimate

# Radii from a capsule's axis within which it occludes a joint, allowing for the position errors of both.
MAX_TWIN_DISTANCE = 1.3
MAX_OCCLUDER_DISTANCE = 1.8

# Converted once: NumPy takes microseconds to convert an enum member.
VISIBLE, OCCLUDED, OUTSIDE = np.array([JointState.VISIBLE, JointState.OCCLUDED, JointState.OUTSIDE], np.uint8)


def build_people(estimates: Sequence[SkeletonEstimate], width: int, height: int) -> tuple[Person, ...]:
    """The published form of one frame's `estimates`, in an image of `width` by `height` px."""
    people, visible = [], np.array([person.visible for person in estimates])
    for index, person in enumerate(estimates):
        state = np.where(person.visible, VISIBLE, OCCLUDED)
        state[~is_inside_image(person.xy, width, height)] = OUTSIDE
        occluded, occluder = state == OCCLUDED, np.zeros(len(state), np.uint8)
        if occluded.any():
            capsule_distances = np.array(
                [measure_image_distances(person.xy, body.xy, body.size) for body in estimates]
            )
            occluder[occluded] = _classify_occluders(capsule_distances, visible, index)[occluded]
        depth_order = _compute_depth_order(person.depth, person.visible, occluder, BODY14.twins)
        people.append(
            Person(person.id, person.xy, state, person.confidence, occluder, depth_order, person.probability)
        )
    return tuple(people)


@njit(cache=True)
def _classify_occluders(capsule_distances: Array, visible: Array, person_index: int) -> Array:
    """(14,) the `Occluder` of each joint if occluded: an overlapping twin, or else the nearest capsule's.

    `capsule_distances` (N, 14, 14) are in radii, from each joint of one person to each capsule of all N.
    `visible` (N, 14) marks their visible joints: a capsule with no visible end occludes nothing.
    """
    body_count, joint_count, capsule_count = capsule_distances.shape
    occluder = np.empty(joint_count, np.uint8)
    for joint in range(joint_count):
        at_twin, own_distance, other_distance = False, np.inf, np.inf
        for body in range(body_count):
            for capsule in range(capsule_count):
                if not (visible[body, capsule] or visible[body, CAPSULE_ENDS[capsule]]):
                    continue
                distance = capsule_distances[body, joint, capsule]
                if body != person_index:
                    other_distance = min(other_distance, distance)
                elif not ENDS_AT_JOINT[joint, capsule]:
                    own_distance = min(own_distance, distance)
                    at_twin |= ENDS_AT_TWIN[joint, capsule] and distance < MAX_TWIN_DISTANCE
        if at_twin:
            occluder[joint] = Occluder.TWIN.value
        elif min(own_distance, other_distance) > MAX_OCCLUDER_DISTANCE:
            occluder[joint] = Occluder.SCENE.value
        else:
            occluder[joint] = Occluder.BODY.value if own_distance <= other_distance else Occluder.PERSON.value
    return occluder


@njit(cache=True)
def _compute_depth_order(depth: Array, visible: Array, occluder: Array, twins: Array) -> Array:
    """(14,) ranks from 1 by the model's `depth`, with a joint behind a twin that occludes it.

    All are 0 if the model gives no depth or no joint is visible.
    """
    corrected, rank = np.empty(len(depth)), np.zeros(len(depth), np.uint8)
    has_depth = has_visible = False
    for joint in range(len(depth)):
        behind_twin = occluder[joint] == Occluder.TWIN.value and visible[twins[joint]]
        corrected[joint] = max(depth[joint], depth[twins[joint]] + 1e-3) if behind_twin else depth[joint]
        has_depth, has_visible = has_depth or depth[joint] != 0, has_visible or visible[joint]
    if has_depth and has_visible:
        for i in range(len(depth)):
            for j in range(len(depth)):
                rank[i] += corrected[j] < corrected[i] or (corrected[j] == corrected[i] and j <= i)
    return rank
