"""The calibrated probability that a track is a person. bench/train_calibration.py writes its model."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from symtrack_ros.arrays import Array
from symtrack_ros.inference.perceptron import Perceptron
from symtrack_ros.people.track import Track

MODEL_PATH = Path(__file__).with_suffix(".npz")


def compute_features(track: Track) -> Array:
    return np.array([track.mean_logit / 4, -math.expm1(-track.strong_time / 0.3), 1], np.float32)


def estimate_probability(track: Track) -> float:
    return float(expit(load_probability_model()(compute_features(track))))


@cache
def load_probability_model() -> Perceptron:
    return Perceptron.load(MODEL_PATH)
