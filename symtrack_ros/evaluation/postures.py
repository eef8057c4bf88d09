"""Classifies a person's posture from labelled 2D joints."""

import math

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import tally_finite
from symtrack_ros.skeleton import JOINTS

POSTURES = ("upright", "sitting_or_crouching", "bent", "lying", "truncated")
MIN_BENT_TILT, MIN_LYING_TILT = 30, 60  # degrees from upright
MIN_STANDING_KNEE_DROP = 0.5  # torso lengths from the hips down to the lower knee; about 0.8 when standing


def classify_postures(xy: Array, rotate: int) -> Array:
    """Return (N,) indices in POSTURES. `xy` is (N, 14, 2) px, NaN if unlabelled; `rotate` is the setting."""
    down = np.array([math.sin(math.radians(rotate)), math.cos(math.radians(rotate))]).round()
    shoulders, hips, knees, ankles = (
        _compute_midpoint(_select_pair(xy, name)) for name in ("shoulder", "hip", "knee", "ankle")
    )
    torso = hips - shoulders
    body_axis = np.where(np.isnan(ankles), knees, ankles) - shoulders
    knee_drop = np.fmax(*(_select_pair(xy, "knee") @ down).T) - hips @ down
    torso_tilt = _compute_tilt(torso, down)
    conditions = {  # the first that holds applies
        "truncated": np.isnan(torso + knees).any(axis=1),
        "lying": np.minimum(torso_tilt, _compute_tilt(body_axis, down)) > MIN_LYING_TILT,
        "sitting_or_crouching": knee_drop < MIN_STANDING_KNEE_DROP * np.linalg.norm(torso, axis=1),
        "bent": torso_tilt > MIN_BENT_TILT,
    }
    indices = [POSTURES.index(posture) for posture in conditions]
    return np.select(list(conditions.values()), indices, POSTURES.index("upright"))


def _select_pair(xy: Array, name: str) -> Array:
    """Return (N, 2, 2): the left and the right joint called `name`."""
    return xy[:, [JOINTS.index(f"{side}_{name}") for side in ("left", "right")]]


def _compute_midpoint(pair: Array) -> Array:
    """Return (N, 2) the mean of the labelled joints of `pair`; NaN if neither is labelled."""
    total, joint_count = tally_finite(pair, axis=1)
    return total / np.where(joint_count, joint_count, np.nan)


def _compute_tilt(vectors: Array, down: Array) -> Array:
    """Return (N,) degrees, 0 to 180, between each of the (N, 2) `vectors` and the unit vector `down`."""
    return np.degrees(np.arctan2(abs(vectors @ [down[1], -down[0]]), vectors @ down))
