"""Fits the joints' confidence and the people's probability, and overwrites their .npz files.

    .venv/bin/python bench/train_calibration.py

Both depend on all scores and on the default settings, so run this last.
"""

import datasets
import numpy as np
import probability_examples
import score_examples
from train_scores import collect_in_workers

from symtrack_ros.arrays import Array
from symtrack_ros.inference.perceptron import Perceptron
from symtrack_ros.people import probability
from symtrack_ros.tracking import confidence


def fit_confidence(examples: list[tuple[Array, Array]]) -> Perceptron:
    rows, targets = map(np.concatenate, zip(*examples, strict=True))
    return Perceptron.fit_weights(rows, targets, unit_count=6, weight_decay=1e-4)


def fit_probability(examples: list[tuple[Array, bool]]) -> Perceptron:
    rows, targets = map(np.array, zip(*examples, strict=True))
    return Perceptron.fit_weights(rows, targets, unit_count=0, weight_decay=1e-4)


def main() -> None:
    clips, scenes = datasets.list_clips(datasets.TUNING), probability_examples.list_scenes(datasets.TUNING)
    joints = collect_in_workers(score_examples.collect_confidence_examples, clips)
    fit_confidence(joints).save_weights(confidence.get_model_path("blazepose"))
    tracks = collect_in_workers(probability_examples.collect_tracks, scenes)
    fit_probability(tracks).save_weights(probability.MODEL_PATH)


if __name__ == "__main__":
    main()
