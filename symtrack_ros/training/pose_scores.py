"""Fits the scores of `appearance=onnx` to examples."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symtrack_ros.appearance.channels import CHANNELS
from symtrack_ros.appearance.onnx.features import Features
from symtrack_ros.appearance.onnx.scores import SCORE_NAMES, Scores
from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.inference.perceptron import Perceptron, compute_cross_entropy
from symtrack_ros.skeleton import BODY14
from symtrack_ros.training.pose_examples import Example, LabeledPerson
from symtrack_ros.training.pose_targets import (
    CORRECT_DISTANCE,
    MATCH_ERRORS,
    MIN_EXCHANGE_GAIN,
    MISLOCATED_DISTANCE,
    assign_sides,
    compute_joint_errors,
    compute_location_targets,
)

MIN_TWIN_DISTANCE = 0.08  # body lengths, from which a correct joint without a visibility label is visible
MIN_BACKGROUND_COUNT = 50  # examples, below which the person score is not fitted
UNIT_COUNTS = {"location": 10, "sides": 4, "visibility": 12, "person": 6}
WEIGHT_DECAYS = {"location": 5e-5, "sides": 1e-3, "visibility": 1e-4, "person": 2e-4}
PRIOR_WEIGHT = 3.0  # rows for each squared unit of a weight's distance from its prior
MIN_MATCH_COUNT = 20  # runs that match their labels
BLOCK_COUNT, HELD_OUT_BLOCKS = 10, (2, 7)  # of consecutive rows, since adjacent frames are alike

TrainingSets = dict[str, tuple[Array, Array]]
"""By score: the (N, features) rows and their (N,) targets."""


class Validation(NamedTuple):
    """The losses are cross-entropies on held-out rows; None for a score without examples."""

    name: str
    sample_count: int
    prior_loss: float | None
    fitted_loss: float | None
    is_refitted: bool


def calibrate_scores(examples: list[Example], priors: Scores) -> tuple[Scores, list[Validation]]:
    """Refit those of `priors` that a fit to most of `examples` improves on the rest."""
    training_sets = build_training_sets(examples)
    people = [(example.features, example.person) for example in examples if example.person]
    if (match_count := sum(_compute_match(*item) == 1 for item in people)) < max(
        MIN_MATCH_COUNT, len(people) / 4
    ):
        raise InputError(
            f"only {match_count} of the network's {len(people)} runs match the labels; expected at least "
            f"{MIN_MATCH_COUNT}, and a quarter. Label more people, or check "
            "onnx.normalization and onnx.channel_order"
        )
    validations = [_validate_fit(name, training_sets, priors) for name in SCORE_NAMES]
    refitted = {item.name: training_sets[item.name] for item in validations if item.is_refitted}
    return fit_scores(refitted, priors), validations


def _validate_fit(name: str, training_sets: TrainingSets, priors: Scores) -> Validation:
    if name not in training_sets or len(training_sets[name][0]) < BLOCK_COUNT:
        return Validation(name, 0, None, None, False)
    rows, targets = training_sets[name]
    is_held_out = np.isin(np.arange(len(rows)) * BLOCK_COUNT // len(rows), HELD_OUT_BLOCKS)
    fitted = fit_scores({name: (rows[~is_held_out], targets[~is_held_out])}, priors)[name]
    before, after = (
        compute_cross_entropy(score(rows[is_held_out]), targets[is_held_out])
        for score in (priors[name], fitted)
    )
    return Validation(name, len(rows), before, after, after < before)


def build_training_sets(examples: list[Example]) -> TrainingSets:
    """A score without enough examples is left out."""
    parts: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
    for example in examples:
        if example.person:
            for name, rows, targets in _generate_rows(example.features, example.person):
                parts[name] += [(rows, targets)] if len(rows) else []
        else:
            parts["person"].append((example.features.person[None], np.zeros(1)))
    if sum(example.person is None for example in examples) < MIN_BACKGROUND_COUNT:
        parts["person"].clear()
    return {
        name: (np.concatenate([rows for rows, _ in pairs]), np.concatenate([targets for _, targets in pairs]))
        for name, pairs in parts.items()
        if pairs
    }


def fit_scores(training_sets: TrainingSets, priors: Scores | None = None) -> Scores:
    """With `priors`, few examples change little, and a score without a training set is kept."""
    scores = dict(priors or {})
    for name, (rows, targets) in training_sets.items():
        decay, prior = WEIGHT_DECAYS[name], priors[name] if priors else None
        decay = max(decay, PRIOR_WEIGHT / len(rows))
        scores[name] = Perceptron.fit_weights(rows, targets, UNIT_COUNTS[name], decay, prior=prior)
    return scores


def _compute_match(features: Features, person: LabeledPerson) -> float:
    """Return 1 if the pose is that of `person`, and 0 if it is not."""
    errors = compute_joint_errors(features.body, person.xy, features.pose.size)
    error = np.nanmedian(np.fmin(*errors)[2:]) * features.pose.size
    return float(np.interp(error / person.size, MATCH_ERRORS, (1, 0)))


def _generate_rows(features: Features, person: LabeledPerson) -> Iterator[tuple[str, Array, Array]]:
    match = _compute_match(features, person)
    torso, (low, high) = features.pose.joints[[2, 3, 8, 9]].mean(axis=0), person.box
    if match or ((low < torso) & (torso < high)).all():  # else the pose may be somebody else's
        yield "person", features.person[None], np.array([match])
    if match < 1:
        return
    gains, order = assign_sides(compute_joint_errors(features.body, person.xy, features.pose.size))
    is_decided = np.abs(gains) > MIN_EXCHANGE_GAIN
    yield "sides", features.sides[is_decided], gains[is_decided] < 0
    is_used, targets = compute_location_targets(
        features.peaks[..., :2], features.is_valid, person.xy[order], features.pose.size
    )
    yield "location", features.location[is_used], targets
    yield "visibility", *_select_joints(features, person.xy[order], person.visibility[order])


def _select_joints(features: Features, xy: Array, visibility: Array) -> tuple[Array, Array]:
    errors = np.hypot.reduce(features.pose.joints - xy, axis=1) / features.pose.size
    errors[:2] = np.nan_to_num(errors[2:4], nan=CORRECT_DISTANCE).mean()  # data sets define these differently
    is_apart = np.hypot.reduce(xy - xy[BODY14.twins], axis=1) > MIN_TWIN_DISTANCE * features.pose.size
    is_inferred = np.isnan(visibility) & (errors < CORRECT_DISTANCE) & (is_apart | (CHANNELS < 2))
    targets = np.where(errors > MISLOCATED_DISTANCE, 0, np.where(is_inferred, 1, visibility))
    is_used = np.isfinite(targets) & (features.pose.scores > 0)
    return features.visibility[is_used], targets[is_used]
