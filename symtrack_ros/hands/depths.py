"""Reads the depths on a hand's sites, and finds the distance that most of them agree on."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE, DepthPrior, DepthQuery, DepthSampler
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.hands.model import PALM_LENGTH, SITE_LIMBS, SITE_RADII
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.templates.patches import LimbSites

STEREO_CELL = 0.003  # m
PALM_LENGTHS = (0.04, 0.135)  # m, from an infant's to more than any adult's
RELIEF_STD = 0.3  # palm lengths of a reading from where the rough shape puts it
MIN_SUPPORT = 3.0  # readings
_SITES = LimbSites(SITE_LIMBS, PALM_LENGTH * SITE_RADII)


class DistancePrior(NamedTuple):
    mean: float  # m, of the hand's mean depth
    std: float  # m


class SurfaceRelief(NamedTuple):
    sites: Array  # (N,) indices
    offsets: Array  # (N,) of the surface there from the hand's mean depth, over that depth


def read_depths(
    track: HandTrack,
    sampler: DepthSampler,
    relief: SurfaceRelief,
    prior: DistancePrior,
    settings: UpperBodySettings,
) -> Array:
    """Return (N, 3) readings of the surfaces at the sites of `relief`."""
    zeros, sites = np.zeros(len(relief.sites)), _SITES.select_sites(relief.sites)
    expected = prior.mean * np.maximum(1 + relief.offsets, 0.5)
    depth_prior = DepthPrior(expected, zeros + prior.std, zeros, np.zeros((len(zeros), 2)))
    motion = np.array([track.xy, 0 * track.xy + track.velocity])
    query = DepthQuery(motion, track.size / PALM_LENGTH, sites, depth_prior)
    readings = sampler.measure_depths(query, _adapt_settings(settings))
    readings[:, CONFIDENCE] *= is_inside_image(sites.weights[:, 0] @ track.xy, *sampler.camera.size)
    return readings


@lru_cache(maxsize=1)
def _adapt_settings(settings: UpperBodySettings) -> UpperBodySettings:
    """Return the samplers' settings for fingers rather than limbs."""
    return settings.model_copy(update={"stereo_cell": STEREO_CELL, "stereo_outline": 0.0})


def find_distance(readings: Array, relief: SurfaceRelief, angular_size: float, prior: DistancePrior) -> float:
    """Return the mean depth in m at which a hand agrees with most `readings`, or NaN if too few do.

    `angular_size` is its palm's length over the distance. A distance at which that is no hand's is excluded.
    """
    distances = readings[:, DEPTH] / (1 + relief.offsets)
    lengths = distances * angular_size
    weights = readings[:, CONFIDENCE] * (lengths > PALM_LENGTHS[0]) * (lengths < PALM_LENGTHS[1])
    variances = (RELIEF_STD * lengths) ** 2 + readings[:, VARIANCE] + 1e-9
    kernel = weights * np.exp(-0.5 * (distances[:, None] - distances) ** 2 / variances)
    supports = kernel.sum(axis=1)
    best = (supports / (1 + (distances - prior.mean) ** 2 / (prior.std**2 + variances) / 4)).argmax()
    return float(kernel[best] @ distances / supports[best]) if supports[best] >= MIN_SUPPORT else math.nan
