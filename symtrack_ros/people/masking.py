"""Paints over a person's neighbors, whose limbs the appearance model would otherwise join with theirs."""

import math

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.capsules import CAPSULE_ENDS, CAPSULE_RADII
from symtrack_ros.geometry.regions import Region, apply_affine
from symtrack_ros.people.track import Track

NEIGHBOR_SCALE, OWN_SCALE = 1.3, 1.1  # of the capsules' radii
MAX_NEIGHBOR_OFFSET = 0.4  # sides of the region, from its center to a neighbor's trunk
MIN_NECK_DISTANCE = 0.05  # body lengths between two people
SPINE_WIDTH = 0.06  # body lengths of a neighbor that are always masked
HEAD, NECK, HIPS = 0, 1, [8, 9]
TRUNK_JOINTS, TORSO_CORNERS = [0, 1, 8], [2, 3, 8, 9]
AXIS_ENDS, AXIS_WIDTH = np.array([[0, -0.4], [0, 0.4]]), 0.08  # sides of the region, for an unknown pose


def mask_neighbors(
    image: Array, region: Region, track: Track | None, others: list[Track], stamp: int
) -> Array:
    """Return `image`, or a copy in which those of `others` who are in `region` have its mean color.

    What the body of `track` covers is kept. Without a track, that is the region's vertical axis.
    """
    bodies = [(other.predict_pose(stamp), other.size) for other in others]
    bodies = [
        (pose, size)
        for pose, size in bodies
        if np.abs(pose[TRUNK_JOINTS].mean(axis=0) - region.center).max() < MAX_NEIGHBOR_OFFSET * region.side
    ]
    if track:  # a second track on the same body is left unmasked, so that the two converge and are merged
        neck = track.predict_pose(stamp)[NECK]
        bodies = [
            (pose, size) for pose, size in bodies if math.dist(pose[NECK], neck) > MIN_NECK_DISTANCE * size
        ]
    if not bodies:
        return image
    masked, own_mask = image.copy(), np.zeros(image.shape[:2], np.uint8)
    color = cv2.mean(image[::16, ::16])[:3]
    for pose, size in bodies:
        _draw_body(masked, pose, NEIGHBOR_SCALE * size, color)
    if track:
        _draw_body(own_mask, track.predict_pose(stamp), OWN_SCALE * track.size, (1,))
    else:
        _draw_segment(
            own_mask, apply_affine(region.compute_crop_to_image(1), AXIS_ENDS), AXIS_WIDTH * region.side, (1,)
        )
    for pose, size in bodies:  # else a pose that spans both people would keep itself in view
        _draw_segment(own_mask, np.array([pose[HEAD], pose[HIPS].mean(axis=0)]), SPINE_WIDTH * size, (0,))
    return cv2.copyTo(image, own_mask, masked)


def _draw_body(image: Array, pose: Array, size: float, color: tuple[float, ...]) -> None:
    for joint, end in enumerate(CAPSULE_ENDS):
        _draw_segment(image, pose[[joint, end]], 2 * CAPSULE_RADII[joint] * size, color)
    cv2.fillConvexPoly(image, cv2.convexHull(pose[TORSO_CORNERS].astype(np.int32)), color)


def _draw_segment(image: Array, ends: Array, width: float, color: tuple[float, ...]) -> None:
    start, stop = ends.astype(int).tolist()
    cv2.line(image, start, stop, color, int(np.clip(width, 1, max(image.shape))))
