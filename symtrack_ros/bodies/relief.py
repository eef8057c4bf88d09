"""A linear model of each link's span in depth. bench/train_relief.py fits its weights."""

from functools import cache
from pathlib import Path

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.dbn.filter_2d import ProposalState

WEIGHTS_PATH = Path(__file__).with_name("relief.npz")
LINK_SPANS = WHOLE_BODY.link_tables.spans
LINK_LENGTHS = WHOLE_BODY.link_tables.ratios * WHOLE_BODY.motion.lengths[WHOLE_BODY.link_tables.parts]
# By link: head, spine, shoulders, arms, forearms, hips, thighs and shins. Twins share their weights.
LINK_TWINS = np.array([0, 1, 2, 4, 3, 6, 5, 7, 9, 8, 11, 10])
LINK_PARENTS = np.array([1, 0, 7, 1, 1, 3, 4, 2, 1, 1, 8, 9])
LINK_SIDES = np.array([0, 0, 0, 1, -1, 1, -1, 0, 1, -1, 1, -1])
SHOULDER_LINK, HIP_LINK = 2, 7
DEPTH_UNIT = 0.34  # m for each body length of the proposals' depth, which exaggerates

_HIPS = np.abs(LINK_SPANS[HIP_LINK])
SPANS_TO_POINTS = np.linalg.inv(np.vstack([LINK_SPANS, _HIPS]))[:, :-1].copy()
"""(P, links) each point's offset from the hips, as a sum of the links' spans."""


def estimate_relief(features: Array) -> Array:
    """Return the (P,) m behind the hips, at the model's stature, from the result of `compute_features`."""
    return SPANS_TO_POINTS @ (features * _load_weights()).sum(axis=1)


def compute_features(proposed: ProposalState, rays: Array, distance: float, relief_gain: float) -> Array:
    """Return (links, 9). `rays` are (P, 2), `distance` is in m, and `relief_gain` is that setting."""
    factor = DEPTH_UNIT / (relief_gain * WHOLE_BODY.stature) if relief_gain else 0.0
    return _compute_features(proposed.latest_depths, proposed.relative_depths, factor, rays, distance)


@cache
def _load_weights() -> Array:
    with np.load(WEIGHTS_PATH) as arrays:
        return arrays["weights"]


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_features(latest: Array, means: Array, factor: float, rays: Array, distance: float) -> Array:
    features = np.zeros((len(LINK_SPANS), 9))
    for link in range(len(LINK_SPANS)):
        x = y = 0.0
        for p in range(len(latest)):
            features[link, 0] += factor * LINK_SPANS[link, p] * latest[p]
            features[link, 1] += factor * LINK_SPANS[link, p] * means[p]
            x, y = x + LINK_SPANS[link, p] * rays[p, 0], y + LINK_SPANS[link, p] * rays[p, 1]
            # The network sees the person along their ray, not along the optical axis.
            features[link, 2] += (
                LINK_SPANS[link, p] * distance * np.sqrt(1 + rays[p, 0] ** 2 + rays[p, 1] ** 2)
            )
        if link not in (SHOULDER_LINK, HIP_LINK):  # the model is symmetric, so these two have no bias
            features[link, 7], features[link, 8] = 0.2, LINK_LENGTHS[link] - distance * np.hypot(x, y)
    depths = (features[:, 0] + features[:, 1]) / 2
    for link in range(len(LINK_SPANS)):
        features[link, 3] = np.tanh(10 * depths[link]) * LINK_LENGTHS[link] / 2
        features[link, 4], features[link, 5] = depths[LINK_PARENTS[link]], depths[LINK_TWINS[link]]
        features[link, 6] = LINK_SIDES[link] * features[SHOULDER_LINK, 1]
    return features
