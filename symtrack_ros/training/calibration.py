"""Converts SVM scores, whose unit is the margin, to the tracker's log scores and to probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from symtrack_ros.appearance.hog.mixture import GridPose, PartMixture
from symtrack_ros.appearance.hog.model_file import PartsModel
from symtrack_ros.arrays import Array

SCORE_GAIN = 50.0  # log units per margin: 1 / `TrainingConfig.prior_weight`
TARGET_SCORE = -0.2  # log units: the mean appearance score, and the mean link score, of a labeled part
VISIBILITY_PRIOR_ODDS = 4.0  # that a part of a tracked person is visible
RIDGE_PENALTY = 1e-3  # keeps the slope finite if the two classes are separable


@dataclass(frozen=True)
class PoseTerms:
    """The terms of equation 7 for N poses."""

    types: Array  # (N, P)
    appearance: Array  # (N, P)
    links: Array  # (N, P)

    @classmethod
    def from_poses(cls, mixture: PartMixture, poses: Sequence[tuple[GridPose, Array]]) -> "PoseTerms":
        """`poses` pairs each pose with its parts' (P,) appearance scores."""
        rows = [(pose.types, appearance, mixture.compute_link_scores(pose)) for pose, appearance in poses]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def scores(self) -> Array:
        return (self.appearance + self.links).sum(axis=1)


def calibrate_model(
    mixture: PartMixture, positives: PoseTerms, negatives: PoseTerms, held_out_scores: Array
) -> PartsModel:
    """Return a model that ranks poses as `mixture` does, with a labeled part's terms near TARGET_SCORE.

    `positives` are labeled poses, and `negatives` the best poses in images without people. `held_out_scores`
    are the best scores of people who had not been trained on.
    """
    part_count, type_count = mixture.offsets.shape
    one_hot = np.eye(type_count)[positives.types]  # (N, P, T)
    # The part's mean counts as one more sample of each type, which regularizes rare types.
    sums = (one_hot * positives.appearance[..., None]).sum(axis=0) + positives.appearance.mean(axis=0)[
        :, None
    ]
    type_means = sums / (one_hot.sum(axis=0) + 1)

    # Move each type's mean from its appearance to its link. The root has no link, so its child's takes it.
    bias = mixture.springs.bias + type_means[..., None]
    links = positives.links + (one_hot * type_means).sum(axis=2)
    bias[1] += type_means[0]
    links[:, 1] += links[:, 0]
    link_means = links.mean(axis=0)
    bias = _rescale_scores(bias, link_means[:, None, None])
    springs = replace(mixture.springs, bias=bias, stiffness=SCORE_GAIN * mixture.springs.stiffness)
    offsets = _rescale_scores(mixture.offsets, type_means).astype(np.float32)
    calibrated_mixture = PartMixture(np.float32(SCORE_GAIN) * mixture.filters, offsets, springs)

    pose_offset = (2 * part_count - 1) * TARGET_SCORE - SCORE_GAIN * link_means[1:].sum()
    person = fit_log_odds(
        *(SCORE_GAIN * scores + pose_offset for scores in (held_out_scores, negatives.scores))
    )
    part_scores = (
        _rescale_scores(terms.appearance, type_means[np.arange(part_count), terms.types]).T
        for terms in (positives, negatives)
    )
    visibility = np.array([fit_log_odds(*pair) for pair in zip(*part_scores, strict=True)])
    visibility[:, 1] += math.log(VISIBILITY_PRIOR_ODDS)
    return PartsModel(calibrated_mixture, person, visibility)


def fit_log_odds(positives: Array, negatives: Array) -> Array:
    """Return the (2,) slope and intercept of a logistic regression on scores, with balanced class weights."""
    center, std = (
        (positives.mean() + negatives.mean()) / 2,
        np.concatenate([positives, negatives]).std() + 1e-9,
    )

    def compute_loss(line: Array) -> float:
        positive, negative = (
            line[0] * (scores - center) / std + line[1] for scores in (positives, negatives)
        )
        cross_entropy = np.logaddexp(0, -positive).mean() + np.logaddexp(0, negative).mean()
        return cross_entropy + RIDGE_PENALTY * line[0] ** 2

    slope, intercept = minimize(compute_loss, [1.0, 0.0]).x
    return np.array([slope / std, intercept - slope * center / std])


def _rescale_scores(scores: Array, means: Array) -> Array:
    """Convert SVM `scores` to log units, in which `means` becomes TARGET_SCORE."""
    return SCORE_GAIN * (scores - means) + TARGET_SCORE
