"""Follows a hand between network runs, by templates on its points."""

from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.hands.model import PALM_LENGTH, SITE_LIMBS, SITE_RADII
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.templates.patches import LimbSites
from symtrack_ros.templates.tracking import TemplateSearch, track_templates

TRACKED_POINTS = [0, 2, 4, 5, 7, 8, 9, 12, 16, 17, 19]
CELL, SEARCH_RADIUS = 0.006, 0.04  # m
SEARCH_SPEED = 0.6  # m/s of unexpected motion, which widens the search
OUTLIER_SCALES = (0.2, 0.08, 0.05)  # palm lengths, in the iterations of the fit
OCCLUDER_RADIUS, OCCLUDED_WEIGHT = 0.35, 0.2  # palm lengths; the factor on a template's confidence there
RIGIDITY = 0.3  # the weight of the prior that the hand neither turns nor changes its size
_SITES = LimbSites(SITE_LIMBS[TRACKED_POINTS], 1.3 * PALM_LENGTH * SITE_RADII[TRACKED_POINTS])


class HandFlow(NamedTuple):
    xy: Array  # (21, 2) px
    quality: float  # the fraction of the templates that are found where the hand's motion puts them
    deformation: float  # palm lengths by which the templates deviate from that motion, on average


def follow_hand(
    track: HandTrack,
    occluders: Array,
    images: tuple[Array, Array],
    elapsed: float,
    settings: UpperBodySettings,
) -> HandFlow:
    """Move the hand by the similarity transform that fits the matches in the second of `images`.

    `occluders` are the (N, 2) px of the hands in front. A template near them would follow their motion.
    """
    points = track.xy[TRACKED_POINTS]
    gaps = abs((points @ [1, 1j])[:, None] - occluders @ [1, 1j]).min(axis=1, initial=np.inf)
    is_clear = gaps > OCCLUDER_RADIUS * track.size
    search = TemplateSearch(track.size / PALM_LENGTH, CELL, SEARCH_RADIUS + SEARCH_SPEED * elapsed)
    flow = track_templates(images, track.xy, points + track.velocity * elapsed, _SITES, search, settings)
    # As complex numbers in palm lengths, the motion is `shift + factor * offsets`.
    offsets, shifts = (
        (track.xy - points.mean(axis=0)) @ [1, 1j] / track.size,
        flow.shifts @ [1, 1j] / track.size,
    )
    sources, confidences = (
        offsets[TRACKED_POINTS],
        flow.confidences * np.where(is_clear, 1, OCCLUDED_WEIGHT) + 1e-6,
    )
    support = confidences / (1 + abs(shifts[:, None] - shifts) ** 2 / OUTLIER_SCALES[0] ** 2)
    shift, factor = shifts[support.sum(axis=1).argmax()], 0j
    for scale in OUTLIER_SCALES:
        weights = confidences / (1 + abs(shifts - shift - factor * sources) ** 2 / scale**2) ** 2
        mean_source, mean_shift = weights @ sources / weights.sum(), weights @ shifts / weights.sum()
        centered = sources - mean_source
        factor = (weights * centered.conj()) @ shifts / (weights @ abs(centered) ** 2 + RIGIDITY)
        shift = mean_shift - factor * mean_source
    errors = abs(shifts - shift - factor * sources)
    motion = track.size * (shift + factor * offsets)
    return HandFlow(
        track.xy + motion.view(float).reshape(-1, 2),
        float((confidences / (1 + (errors / OUTLIER_SCALES[1]) ** 4)).mean()),
        float(confidences @ errors.clip(0, 0.2) / confidences.sum()),
    )
