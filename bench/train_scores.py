"""Trains BlazePose's scores, and overwrites their .npz files.

    .venv/bin/python bench/train_scores.py [APPEARANCE] [--every N]

The data are the tuning halves of JHMDB, COCO, PARSE, the motion capture clips and the images without people,
and the rendered sequences. Visibility labels come from those sequences, COCO's flags, pasted occluders, and
joints that are clearly visible or clearly mislocated.
"""

import argparse
import itertools
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

import datasets
import numpy as np
import person_examples
import score_examples
from person_examples import PersonExample
from score_examples import PoseExample
from tqdm import tqdm

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.blazepose.variants import VARIANTS, load_score
from symtrack_ros.arrays import Array
from symtrack_ros.cli.options import parse_positive_int
from symtrack_ros.evaluation.pose_metrics import MAX_OCCLUDED_FRACTION, MIN_VISIBLE_FRACTION
from symtrack_ros.inference.perceptron import Perceptron
from symtrack_ros.offline.workers import WorkerPool
from symtrack_ros.training.pose_targets import (
    CORRECT_DISTANCE,
    MIN_EXCHANGE_GAIN,
    MISLOCATED_DISTANCE,
    compute_location_targets,
)

# Columns of `features.compute_visibility_features`.
NETWORK_VISIBILITY_COLUMN, OCCLUDER_COLUMNS, BEHIND_TWIN_COLUMN = 1, [8, 10, 12], 16
# The fractions that are used. A hidden joint that is published as visible costs more than the reverse.
VISIBLE_SAMPLING_RATE, MISLOCATED_SAMPLING_RATE = 0.4, 0.3


def fit_location(examples: list[PoseExample]) -> Perceptron:
    rows, targets = [], []
    for example in examples:
        features = example.features
        is_used, values = compute_location_targets(
            features.locations, features.is_valid, example.xy, features.size
        )
        rows.append(features.location_features[is_used])
        targets.append(values)
    return Perceptron.fit_weights(
        np.concatenate(rows), np.concatenate(targets), unit_count=12, weight_decay=5e-5
    )


def fit_standardized(
    rows: Array, targets: Array, scale: float, unit_count: int, weight_decay: float
) -> Perceptron:
    """Fit to columns of mean 0 and standard deviation `scale`, and return weights for the raw `rows`."""
    constant = np.flatnonzero((rows == 1).all(axis=0))[0]
    gains, means = scale / (rows.std(axis=0) + 1e-3), rows.mean(axis=0)
    gains[constant], means[constant] = 1, 0
    model = Perceptron.fit_weights((rows - means) * gains, targets, unit_count, weight_decay)
    weights = gains[:, None] * np.column_stack([model.hidden, model.output[unit_count:]])
    weights[constant] -= means @ weights
    return Perceptron(weights[:, :-1].copy(), np.append(model.output[:unit_count], weights[:, -1]))


def balance_facings(examples: list[PoseExample]) -> list[PoseExample]:
    """Three in four people in the data face the camera, but a robot sees backs as often as fronts."""
    return examples + 2 * [example for example in examples if example.signed_width < 0]


def fit_facing(examples: list[PoseExample]) -> Perceptron:
    examples = [
        example for example in balance_facings(examples) if abs(example.signed_width) > channels.PROFILE_WIDTH
    ]
    rows = np.array([example.features.compute_facing_features() for example in examples])
    is_front = np.array([example.signed_width > 0 for example in examples])
    return fit_standardized(rows, is_front, scale=0.5, unit_count=0, weight_decay=2e-2)


def fit_sides(examples: list[PoseExample]) -> Perceptron:
    examples = balance_facings(examples)
    rows = np.concatenate([example.features.compute_side_features() for example in examples])
    gains = np.concatenate([example.exchange_gain for example in examples])
    is_used = np.abs(gains) > MIN_EXCHANGE_GAIN
    return Perceptron.fit_weights(rows[is_used], gains[is_used] < 0, unit_count=4, weight_decay=1e-3)


def infer_visibility_labels(example: PoseExample) -> tuple[Array, Array]:
    """Return the (14,) visible fractions, and which joints the network puts far from their labels.

    A joint without a fraction is model-labelled as visible if it is located correctly, has a high visibility
    from the network, and is near no other limb.
    """
    rows = example.features.visibility_features
    errors = score_examples.compute_errors(example.features, example.xy)[0]
    is_correct = errors < CORRECT_DISTANCE
    is_correct[:2], errors[:2] = is_correct[2:4].all(), 0  # JHMDB defines the head and the neck differently
    is_uncovered = (rows[:, OCCLUDER_COLUMNS].max(axis=1) < 0.5) & (rows[:, BEHIND_TWIN_COLUMN] < 0.1)
    is_visible = is_correct & is_uncovered & (rows[:, NETWORK_VISIBILITY_COLUMN] > 0.8)
    fractions = np.where(np.isnan(example.visibility) & is_visible, 1, example.visibility)
    return fractions, errors > MISLOCATED_DISTANCE


def fit_visibility(examples: list[PoseExample]) -> Perceptron:
    """A mislocated joint is not visible where the network puts it."""
    rows = np.concatenate([example.features.visibility_features for example in examples])
    fractions, is_mislocated = map(np.concatenate, zip(*map(infer_visibility_labels, examples), strict=True))
    is_visible = (fractions >= MIN_VISIBLE_FRACTION) & ~is_mislocated
    rates = is_visible * VISIBLE_SAMPLING_RATE + is_mislocated * MISLOCATED_SAMPLING_RATE
    is_used = (np.random.default_rng(0).random(len(rows)) < rates) | (fractions <= MAX_OCCLUDED_FRACTION)
    return Perceptron.fit_weights(
        rows[is_used], is_visible[is_used], unit_count=24, weight_decay=1e-4, max_iterations=200
    )


def fit_person(examples: list[PersonExample]) -> Perceptron:
    rows = np.array([example.features.compute_deep_features() for example in examples])
    targets = np.array([example.target for example in examples])
    return Perceptron.fit_weights(rows, targets, unit_count=12, weight_decay=5e-4)


def collect_in_workers(collect: Callable[[Any], Iterable[Any]], inputs: list[Any]) -> list[Any]:
    """Concatenate the results of `collect` on `inputs`. New processes load the current score files."""
    with closing(WorkerPool(2)) as workers:
        results = tqdm(workers.map_items(collect, inputs), collect.__name__, len(inputs), disable=None)
        return list(itertools.chain.from_iterable(results))


def parse_arguments(description: str | None) -> argparse.Namespace:
    """Also selects the network, for this process and its workers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("appearance", choices=VARIANTS, nargs="?", default="blazepose")
    parser.add_argument(
        "--every", type=parse_positive_int, default=1, help="use every Nth clip and photograph"
    )
    args = parser.parse_args()
    os.environ[score_examples.APPEARANCE_VARIABLE] = args.appearance
    return args


def main() -> None:
    every, split, variant = parse_arguments(__doc__).every, datasets.TUNING, score_examples.get_variant()
    clips, photographs = datasets.list_clips(split), datasets.list_people_photographs(split)[::every]
    all_clips = [
        *clips,
        *map(datasets.get_close_clip, datasets.CLOSE_SEQUENCES),
        *datasets.list_mocap_clips(split),
    ][::every]
    examples = collect_in_workers(score_examples.collect_pose_examples, all_clips)
    examples += collect_in_workers(score_examples.collect_photograph_examples, photographs)
    for name, fit_score in (
        ("location", fit_location),
        ("visibility", fit_visibility),
        ("facing", fit_facing),
        ("sides", fit_sides),  # uses the new facing score
    ):
        fit_score(examples).save_weights(variant.get_path(name))
        load_score.cache_clear()
    runs = [
        *collect_in_workers(person_examples.collect_clip, all_clips),
        *collect_in_workers(person_examples.collect_photograph, photographs),
        *collect_in_workers(person_examples.collect_negatives, datasets.list_photographs(split)[::every]),
        *collect_in_workers(person_examples.collect_robot, datasets.list_robot_photographs(split)[::every]),
    ]
    fit_person(runs).save_weights(variant.get_path("person"))


if __name__ == "__main__":
    main()
