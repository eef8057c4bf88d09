"""Converts results to the conventions of REP-155 (ROS4HRI), as arrays."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results import Body, DepthSource, Person
from symtrack_ros.results.bodies import BONES
from symtrack_ros.skeleton import JOINTS, JointState

LIMBS = (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
POINT_ORDER = (
    "head",
    "neck",
    *(f"{side}_{joint}" for limb in LIMBS for side in ("right", "left") for joint in limb),
)
"""The first 14 points of `Skeleton2D`. The head replaces the nose, on which consumers match faces."""

POINT_COUNT = 18  # the last four are the eyes and ears, which are not estimated
ROI_MARGIN = 0.1  # fraction of the longer side of the joints' bounding box
MAX_INFERRED_DEVIATION = 0.15  # m, the standard deviation along any axis; TF carries no covariance
BONE_BY_JOINT = {
    **{"head": "head", "neck": "torso", "shoulder": "upper_arm", "elbow": "forearm", "wrist": "forearm"},
    **{"hip": "thigh", "knee": "shin", "ankle": "shin"},
}


def format_body_id(person_id: int) -> str:
    """The id becomes a token of topic names, so it must not start with a digit."""
    return f"b{person_id}"


def to_skeleton_2d(person: Person, width: int, height: int) -> Array:
    """Return (18, 3) x, y in [0, 1] and confidence. Points that are unknown or outside the image are 0."""
    joint_indices = [JOINTS.index(name) for name in POINT_ORDER]
    in_image = _get_in_image_mask(person)[joint_indices]
    normalized_xy = (person.xy[joint_indices] + 0.5) / (width, height)
    values = np.column_stack([normalized_xy, person.confidence[joint_indices]])
    points = np.zeros((POINT_COUNT, 3))
    points[: len(joint_indices)][in_image] = values[in_image].clip(0, 1)
    return points


def compute_roi(person: Person, width: int, height: int) -> Array | None:
    """Return (5,) xmin, ymin, xmax, ymax in [0, 1] and confidence, or None if no joint is in the image."""
    in_image = _get_in_image_mask(person)
    if not in_image.any():
        return None
    xy = person.xy[in_image] + 0.5
    margin = max(ROI_MARGIN * np.ptp(xy, axis=0).max(), 1.0)
    corners = np.array([xy.min(axis=0) - margin, xy.max(axis=0) + margin]) / (width, height)
    return np.append(corners.clip(0, 1), person.confidence[in_image].mean())


def crop_image(image: Array, roi: Array) -> Array:
    """Return the view of `image` inside the normalized `roi`, of at least one pixel."""
    corners = roi[:4] * np.tile(image.shape[1::-1], 2)
    left, top = np.minimum(corners[:2].astype(int), np.subtract(image.shape[1::-1], 1))
    right, bottom = np.ceil(corners[2:]).astype(int)
    return image[top : max(bottom, top + 1), left : max(right, left + 1)]


def build_transforms(body: Body, frame_id: str) -> list[tuple[str, str, Array]]:
    """Return (parent, child, (4, 4) pose) of `body_<id>` and of each located joint; nothing without 3D.

    `body_<id>` is the pelvis, in `frame_id`. The joints are its children, each oriented as its bone.
    Unless the hips are located, there is no `body_<id>`, and the joints are children of `frame_id`.
    """
    body_id, is_located = format_body_id(body.id), dict(zip(JOINTS, _get_located_mask(body), strict=True))
    orientations = dict(zip(BONES, body.orientations, strict=True))
    transforms, parent_frame, to_parent = [], frame_id, np.eye(4)
    pelvis_pose = _build_pose(orientations["pelvis"], body.pelvis_position)
    if is_located["left_hip"] and is_located["right_hip"] and np.isfinite(pelvis_pose).all():
        parent_frame, to_parent = f"body_{body_id}", np.linalg.inv(pelvis_pose)
        transforms.append((frame_id, parent_frame, pelvis_pose))
    for joint, xyz in zip(JOINTS, body.xyz, strict=True):
        side, separator, name = joint.rpartition("_")
        pose = _build_pose(orientations[side + separator + BONE_BY_JOINT[name]], xyz)
        if is_located[joint] and np.isfinite(pose).all():
            link = side[:1] + separator + name.replace("neck", "torso")
            transforms.append((parent_frame, f"{link}_{body_id}", to_parent @ pose))
    return transforms


def _build_pose(rotation: Array, position: Array) -> Array:
    return np.vstack([np.column_stack([rotation, position]), (0, 0, 0, 1)])


def _get_located_mask(body: Body) -> Array:
    """Return (14,) whether each joint is measured, or inferred within MAX_INFERRED_DEVIATION."""
    is_precise = body.covariance.diagonal(axis1=1, axis2=2).max(axis=1) <= MAX_INFERRED_DEVIATION**2
    is_inferred = body.depth_source == DepthSource.INFERRED
    return (body.depth_source == DepthSource.MEASURED) | (is_inferred & is_precise)


def _get_in_image_mask(person: Person) -> Array:
    return (person.state == JointState.VISIBLE) | (person.state == JointState.OCCLUDED)
