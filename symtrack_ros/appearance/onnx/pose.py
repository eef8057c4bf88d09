"""From the peaks of one run to a pose, a size and the next crop, without any learned score."""

import math
from dataclasses import dataclass

import numpy as np

from symtrack_ros.appearance.channels import FIRST_CHANNELS, PARENTS, SECOND_CHANNELS, average_channels
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, compute_axes, is_inside_image

# (14, 2) body lengths: a person who stands and faces the camera.
TEMPLATE = np.array(
    [(0, -0.13), (0, 0)]
    + [
        (side * x, y)
        for x, y in ((0.095, 0), (0.12, 0.15), (0.12, 0.28), (0.06, 0.31), (0.06, 0.53), (0.06, 0.75))
        for side in (1, -1)
    ]
)
BONE_LENGTHS = np.hypot.reduce(TEMPLATE - TEMPLATE[PARENTS], axis=1).clip(1e-3)
BONE_WEIGHTS = np.array([0, 0.7, 0.4, 0.4, 1, 1, 0.6, 0.6, 2.5, 2.5, 1.2, 1.2, 1.2, 1.2])  # in the size
TEMPLATE_DISTANCES = np.hypot.reduce(TEMPLATE - TEMPLATE[:, None], axis=2)
HEAD_WEIGHTS = np.array([0.05, 0.05, 0.05, 1, 1])  # of the nose, the eyes and the ears, which may be hidden
# Fractions of the person's best scores. Below the first, a peak is ignored. Below the second, it is ignored
# if the joint is expected outside the image: the network puts such a joint somewhere inside.
MIN_RELATIVE_SCORE, MIN_RELATIVE_BORDER_SCORE = 0.12, 0.4
SIZE_RANGE = (0.3, 4.0)  # sides of the crop
MIN_SIZE = 8.0  # px
SIZE_GAIN = 0.3  # of one run in the moving average
BOX_PADDING = 1.25  # as in the training of MMPose's networks
MARGINS = np.array([0.08, *[0.04] * 11, 0.06, 0.06])[:, None]  # body lengths from a joint to the outline
MAX_UPRIGHT_TILT = 1.0  # rad of the torso, up to which the crop is upright


@dataclass(frozen=True)
class SizedRegion(Region):
    """A region that carries the person's size from earlier runs."""

    size: float = 0.0  # px
    run_count: int = 0


@dataclass(frozen=True)
class Run:
    """One run of the network. Sides are those of the unmirrored image."""

    region: Region
    image_size: tuple[int, int]  # px: width, height
    peaks: Array  # (17, PEAK_COUNT, 3) image px, and a score in [0, 1] that is 0 outside the image


@dataclass(frozen=True)
class Pose:
    joints: Array  # (14, 2) px: the best peaks, or where they are too weak the template's positions
    scores: Array  # (14,) of those peaks; 0 for a position from the template
    size: float  # px per body length


def estimate_pose(run: Run) -> Pose:
    face, channels = run.peaks[:5, 0], run.peaks[3:, 0]
    joints, scores = average_channels(channels[:, :2]), channels[:, 2].copy()
    weights = HEAD_WEIGHTS * face[:, 2] + 1e-9
    joints[0] = weights @ face[:, :2] / weights.sum()
    scores[:2] = face[:, 2].max(), min(scores[FIRST_CHANNELS[1]], scores[SECOND_CHANNELS[1]])
    relative_scores = scores / (np.sort(scores)[-4:].mean() + 1e-9)
    size = _estimate_size(joints, relative_scores, run.region)
    is_anchor = relative_scores >= MIN_RELATIVE_BORDER_SCORE
    if is_anchor.all():
        return Pose(joints, scores, size)
    template = size * TEMPLATE @ compute_axes(run.region.tilt).T
    if is_anchor.any():
        anchors = np.where(is_anchor, TEMPLATE_DISTANCES, np.inf).argmin(axis=1)
        expected = joints[anchors] + template - template[anchors]
    else:
        expected = run.region.center + template - template.mean(axis=0)
    is_inside = is_inside_image(expected, *run.image_size)
    is_used = relative_scores >= np.where(is_inside, MIN_RELATIVE_SCORE, MIN_RELATIVE_BORDER_SCORE)
    return Pose(np.where(is_used[:, None], joints, expected), scores * is_used, size)


def frame_pose(run: Run, pose: Pose, upright_tilt: float, input_size: tuple[int, int]) -> SizedRegion:
    """Return the next crop. It is turned only for a person who lies or bends far."""
    tilt = run.region.tilt
    if pose.scores[[1, 8, 9]].all():
        x, y = pose.joints[1] - pose.joints[8:10].mean(axis=0)
        torso_tilt = math.atan2(x, -y)
        is_upright = abs(math.remainder(torso_tilt - upright_tilt, math.tau)) < MAX_UPRIGHT_TILT
        tilt = upright_tilt if is_upright else torso_tilt
    margins = MARGINS * pose.size
    outline = np.vstack([pose.joints - margins, pose.joints + margins]).clip(0, run.image_size)
    region = frame_points(outline, tilt, input_size)
    run_count = run.region.run_count if isinstance(run.region, SizedRegion) else 0
    side = max(region.side, pose.size / SIZE_RANGE[1])
    return SizedRegion(region.x, region.y, side, tilt, size=pose.size, run_count=run_count + 1)


def frame_points(xy: Array, tilt: float, input_size: tuple[int, int]) -> Region:
    """Return the crop of `input_size` px around the box of the (N, 2) px `xy`, as MMPose frames a box."""
    axes = compute_axes(tilt)
    low, high = (xy @ axes).min(axis=0), (xy @ axes).max(axis=0)
    x, y = (axes @ (low + high) / 2).tolist()
    side = BOX_PADDING * float(((high - low) / input_size).max()) * max(input_size)
    return Region(x, y, max(side, MIN_SIZE), tilt)


def _estimate_size(joints: Array, relative_scores: Array, region: Region) -> float:
    """Average the sizes that the reliable bones imply, near their weighted median, with earlier runs."""
    sizes = np.hypot.reduce(joints - joints[PARENTS], axis=1) / BONE_LENGTHS
    weights = BONE_WEIGHTS * np.minimum(relative_scores, relative_scores[PARENTS]).clip(1e-3, 1) ** 3
    order = sizes.argsort()
    median = sizes[order[np.searchsorted(weights[order].cumsum(), 0.6 * weights.sum())]]
    size = float(np.average(sizes.clip(0.85 * median, 1.3 * median), weights=weights))
    size = max(min(size, SIZE_RANGE[1] * region.side), SIZE_RANGE[0] * region.side, MIN_SIZE)
    if isinstance(region, SizedRegion) and region.run_count > 1:
        return region.size + SIZE_GAIN * (size - region.size)
    return size
