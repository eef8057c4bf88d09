"""The mixture of parts as an appearance model."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symtrack_ros.appearance.hog.features import compute_patches
from symtrack_ros.appearance.hog.grid import REGION_SCALE, Grid
from symtrack_ros.appearance.hog.model_file import PartsModel
from symtrack_ros.appearance.model import Observation
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.results import EMPTY_SCORE
from symtrack_ros.skeleton import BODY26
from symtrack_ros.tree_model.candidate_pool import CandidatePool
from symtrack_ros.tree_model.peaks import find_peaks

PYRAMID_RATIO = 2 ** (1 / 3)  # between the body lengths of adjacent levels
PYRAMID_LEVEL_COUNT = 5  # at the first level, the body length is the tile's side
POSES_PER_LEVEL = 4
DUPLICATE_DISTANCE = 0.15  # body lengths: two poses with a median distance up to this are one person
REFINEMENT_RATIO = 2 ** (1 / 5)  # between the body lengths that `observe` compares
PEAK_COUNT = 6  # candidate locations per part or pair
MARGIN_CELLS = 2  # around a pose or the image, in which parts may lie


class _ImagePose(NamedTuple):
    score: float  # equation 7
    size: float  # px per body length
    xy: Array  # (P, 2) px

    def is_duplicate(self, other: "_ImagePose") -> bool:
        distance = np.median(np.hypot(*(self.xy - other.xy).T))
        return bool(distance <= DUPLICATE_DISTANCE * max(self.size, other.size))


class HogAppearanceModel:
    skeleton = BODY26

    def __init__(self, model: PartsModel, threshold: float) -> None:
        """`threshold` is the minimum strength of a detection."""
        self._model, self._mixture, self._threshold = model, model.mixture, threshold

    def detect(self, image: Array, tile: Region) -> list[Region]:
        height, width = image.shape[:2]
        corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
        poses = []
        for size in (tile.side / PYRAMID_RATIO ** np.arange(PYRAMID_LEVEL_COUNT)).tolist():
            grid = Grid.from_region(replace(tile, mirrored=False), size).crop_to_points(corners, MARGIN_CELLS)
            appearance = self._mixture.compute_appearance(compute_patches(image, grid))
            for grid_pose in self._mixture.find_best_poses(appearance, POSES_PER_LEVEL):
                poses.append(_ImagePose(grid_pose.score, size, grid.to_pixels(grid_pose.cells)))
        detections: list[_ImagePose] = []
        for pose in sorted(poses, key=self._compute_priority, reverse=True):
            is_new = not any(map(pose.is_duplicate, detections))
            if is_new and self._model.compute_strength(pose.score) >= self._threshold:
                detections.append(pose)
        return [_center_region(tile, pose.xy, pose.size) for pose in detections]

    def observe(self, image: Array, region: Region) -> Observation:
        region = replace(region, mirrored=False)  # no mixture type stands for an exchanged side
        size = region.side / REGION_SCALE
        grid = Grid.from_region(region, size)
        appearance = self._mixture.compute_appearance(compute_patches(image, grid))
        state_marginals = self._mixture.compute_marginals(appearance)
        marginals = state_marginals.max(axis=1)
        peaks = find_peaks(marginals, 1, -np.inf)
        pose = _ImagePose(peaks[0, 0, 2], size, grid.to_pixels(peaks[:, 0, :2]))
        types = _sample_at_peaks(state_marginals, peaks)[:, 0].argmax(axis=1)
        size = self._refine_size(image, region, pose, types)
        visibility = self._model.compute_visibility(_sample_at_peaks(appearance, peaks).max(axis=2))[:, 0]
        visibility *= is_inside_image(pose.xy, *image.shape[1::-1])
        return Observation(
            self._model.compute_strength(pose.score),
            _center_region(region, pose.xy, size),
            size,
            pose.xy[BODY26.joints],
            visibility[BODY26.joints],
            self._build_pool(grid, appearance, marginals),
        )

    def _compute_priority(self, pose: _ImagePose) -> float:
        """Return log odds up to a constant. False positives grow with the cell count, as 1 / size²."""
        return self._model.compute_log_odds(pose.score) + 2 * math.log(pose.size)

    def _refine_size(self, image: Array, region: Region, pose: _ImagePose, types: Array) -> float:
        """Return the body length in px that scores best, within REFINEMENT_RATIO of `pose.size`.

        The two adjacent sizes are scored with the (P,) `types` fixed, for a sixth of the work. That lowers
        their scores and shortens the step to the vertex of the parabola, so the step is doubled.
        """
        mixture, scores = self._mixture.select_types(types), []
        for size in (pose.size / REFINEMENT_RATIO, pose.size * REFINEMENT_RATIO):
            grid = Grid.from_region(region, size).crop_to_points(pose.xy, MARGIN_CELLS)
            appearance = mixture.compute_appearance(compute_patches(image, grid))
            scores.append(mixture.find_best_poses(appearance)[0].score)
        smaller, larger = scores
        step = (larger - smaller) / max(2 * pose.score - smaller - larger, abs(larger - smaller), 1e-6)
        return pose.size * REFINEMENT_RATIO**step

    def _build_pool(self, grid: Grid, appearance: Array, marginals: Array) -> CandidatePool:
        """Take the peaks of the (P, H, W) `marginals`; for a pair, those of the maximum of its two maps."""
        peaks = find_peaks(np.maximum(marginals, marginals[BODY26.twins]), PEAK_COUNT, -np.inf)
        scores = np.where(
            np.isfinite(peaks[..., 2:]), _sample_at_peaks(appearance, peaks), np.float32(EMPTY_SCORE)
        )
        visibility = self._model.compute_visibility(scores.max(axis=2)).astype(np.float32)
        xy = grid.to_pixels(peaks[..., :2]).astype(np.float32)
        return CandidatePool(xy, scores, visibility, np.zeros_like(visibility))


def _sample_at_peaks(maps: Array, peaks: Array) -> Array:
    """Return the (P, N, T) entries of (P, T, H, W) `maps` nearest to the (P, N, 3) `peaks`."""
    cells = np.rint(peaks[..., :2]).astype(int)
    return maps[np.arange(len(maps))[:, None], :, cells[..., 1], cells[..., 0]]


def _center_region(region: Region, xy: Array, size: float) -> Region:
    """Move `region` to the bounding box center of the (P, 2) `xy`, and scale it to the body length `size`."""
    x, y = ((xy.min(axis=0) + xy.max(axis=0)) / 2).tolist()
    return replace(region, x=x, y=y, side=REGION_SCALE * size)
