"""Lucas-Kanade tracking of candidates into an adjacent frame (section 3.4)."""

import cv2
import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, apply_affine
from symtrack_ros.results import EMPTY_SCORE, Candidates
from symtrack_ros.skeleton import Skeleton

CROP_SIDE = 128  # px
WINDOW_SIZE = (9, 9)  # px of the crop: about the width of a limb
LOST_RESIDUAL = 10.0  # gray levels, assigned to a patch that cannot be tracked
MAX_RESIDUAL = 30  # gray levels: from this flow residual, a patch no longer shows its part
STOP_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)


class FlowCrop:
    """One person's region of one image in grayscale, with its (2, 3) affine maps."""

    def __init__(self, image: Array, region: Region) -> None:
        self.pixels = cv2.cvtColor(region.crop_image(image, CROP_SIDE), cv2.COLOR_BGR2GRAY)
        self.crop_to_image = region.compute_crop_to_image(CROP_SIDE)
        self.image_to_crop = cv2.invertAffineTransform(self.crop_to_image)


def track_candidates(
    candidates: Candidates, source: FlowCrop, target: FlowCrop, skeleton: Skeleton, margin: float
) -> tuple[Array, Array]:
    """The (P, K, 2) px locations in `target` of `source`'s candidates, and (P, K) residuals in gray levels.

    Candidates that score more than `margin` below the best pose are not tracked: their residual is infinite.
    """
    selected = _select_trackable(candidates.marginal, candidates.appearance, skeleton.twins, margin)
    xy, residual = candidates.xy.copy(), np.full(selected.shape, np.inf, np.float32)
    points = apply_affine(source.image_to_crop, xy[selected]).astype(np.float32)
    if len(points):
        moved, status, error = cv2.calcOpticalFlowPyrLK(
            source.pixels,
            target.pixels,
            points,
            points.copy(),
            winSize=WINDOW_SIZE,
            maxLevel=2,
            criteria=STOP_CRITERIA,
        )
        lost = status.ravel() == 0
        if lost.any():  # textureless or outside the image: apply the mean displacement of the others
            moved[lost] = points[lost] + (0 if lost.all() else (moved - points)[~lost].mean(axis=0))
            error[lost] = LOST_RESIDUAL
        xy[selected], residual[selected] = apply_affine(target.crop_to_image, moved), error.ravel()
    left_parts = np.minimum(skeleton.twins, np.arange(len(xy)))
    return xy.take(left_parts, axis=0), residual.take(left_parts, axis=0)


@njit(cache=True)
def discount_scores(
    appearance: Array, visibility: Array, residual: Array, cost: float, residual_unit: float
) -> tuple[Array, Array]:
    """Lower `appearance` by `cost` and `residual / residual_unit`; failed patches lose `visibility`."""
    part_count, slot_count, type_count = appearance.shape
    appearance, visibility = appearance.copy(), visibility.copy()
    matched_count = failed_count = 0
    for part in range(part_count):
        for k in range(slot_count):
            penalty = np.float32(cost) + residual[part, k] * np.float32(1 / residual_unit)
            for t in range(type_count):
                appearance[part, k, t] = max(appearance[part, k, t] - penalty, np.float32(EMPTY_SCORE))
            if residual[part, k] < MAX_RESIDUAL:
                matched_count += 1
            else:
                visibility[part, k] = 0
                failed_count += residual[part, k] < np.inf
    if 3 * failed_count > matched_count:  # if over a quarter of the patches fail, the others match by chance
        visibility[:] = 0
    return appearance, visibility


@njit(cache=True)
def _select_trackable(marginal: Array, appearance: Array, twins: Array, margin: float) -> Array:
    """The (P, K) mask of candidates to track. A pair's locations are tracked once, as the left part's."""
    selected = np.empty(marginal.shape, np.bool_)
    for part in range(len(twins)):
        for k in range(marginal.shape[1]):
            within_margin = max(marginal[part, k], marginal[twins[part], k]) > -margin
            used = False
            for t in range(appearance.shape[2]):
                used |= appearance[part, k, t] > EMPTY_SCORE / 2
            selected[part, k] = within_margin and used and twins[part] >= part
    return selected
