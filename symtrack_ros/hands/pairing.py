"""Equation 6 for hands: two hands near each other choose together, and never take the same location."""

import math
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from symtrack_ros.appearance.hands.networks import HandLandmarks
from symtrack_ros.arrays import Array
from symtrack_ros.config.tracker import TrackerSettings
from symtrack_ros.hands.track import MAX_SIDE_LOGIT, HandTrack, describe_location
from symtrack_ros.symmetric_parts.lattice import (
    FORBIDDEN,
    PINNED_FRAMES,
    Lattice,
    build_exclusions,
    track_singleton,
)
from symtrack_ros.symmetric_parts.pair_lp import track_pair

EXCLUSION_RADIUS, PAIR_RADIUS = 0.5, 2.5  # palm lengths between two hands' midlines
# Scores are relative to that of a hidden hand.
OBSERVATION_SCORE, FLOW_SCORE = 7.0, 3.0  # at a presence or a quality of 1
SIDE_WEIGHT = 1.6  # of the network's evidence against a side that is certain
TRACKED_STD, LOST_STD = 0.35, 1.0  # palm lengths from the prediction, with and without the templates
SENIORITY_SCORE = 0.1  # for each of a hand's first observations, so that the older of two duplicates stays


class HandCandidate(NamedTuple):
    xy: Array  # (21, 2) px
    score: float
    landmarks: HandLandmarks | None = None  # None if the templates gave it, for their own hand only


def select_candidates(
    candidates: dict[HandTrack, list[HandCandidate]], settings: TrackerSettings
) -> dict[HandTrack, HandCandidate | None]:
    """Return what each track takes, or None if it is hidden. `HandTrack.xy` must be the prediction."""
    options, locations = dict(candidates), {track: describe_location(track.xy) for track in candidates}
    pairs = [
        (first, second)
        for first, second in combinations(candidates, 2)
        if math.dist(locations[first], locations[second]) < PAIR_RADIUS * (first.size + second.size)
    ]
    pair_counts = Counter(track for pair in pairs for track in pair)
    singletons = [(track,) for track in candidates if not pair_counts[track]]
    is_followed = {track: any(not item.landmarks for item in items) for track, items in candidates.items()}
    for group in (*pairs, *singletons):
        nodes = [(track, candidate) for track in group for candidate in options[track]]
        stds = [TRACKED_STD if is_followed[track] and len(group) > 1 else LOST_STD for track in group]
        # Among three or more hands, an exchange would undo the exclusion of an earlier pair.
        lattice = _build_lattice(group, nodes, stds, all(pair_counts[track] == 1 for track in group))
        if len(group) == 1:
            paths = track_singleton(lattice)
        else:
            paths, _ = track_pair(lattice, settings.bounds, settings.solver_iterations)
        for track, node in zip(group, paths[:, -1].tolist(), strict=True):
            options[track] = [candidate for _, candidate in nodes[node : node + 1]]
    return {track: next(iter(items), None) for track, items in options.items()}


def _build_lattice(
    group: tuple[HandTrack, ...],
    nodes: list[tuple[HandTrack, HandCandidate]],
    stds: list[float],
    may_exchange: bool,
) -> Lattice:
    """In the pinned frames, node s is the past of hand s. The last frame holds `nodes`."""
    shape = PINNED_FRAMES + 1, max(len(nodes), len(group)) + 1
    node_scores, motion_scores = np.full((len(group), *shape), FORBIDDEN), np.zeros((1, *[shape[1]] * 3))
    locations, used = np.zeros((*shape, len(describe_location(group[0].xy)))), np.zeros(shape, bool)
    for node, (_, candidate) in enumerate(nodes):
        locations[-1, node], used[-1, node] = describe_location(candidate.xy), True
    for index, (track, std) in enumerate(zip(group, stds, strict=True)):
        node_scores[index, :PINNED_FRAMES, index] = node_scores[index, -1, -1] = 0.0
        distances = np.linalg.norm(locations[-1, :-1] - describe_location(track.xy), axis=1) / track.size
        motion_scores[0, index, index, :-1] = -2 * np.log1p((distances / std) ** 2)
        for node, (source, (_, score, landmarks)) in enumerate(nodes):
            if landmarks:
                agreement = track.weigh_side(landmarks) * track.right_logit / MAX_SIDE_LOGIT
                score += SIDE_WEIGHT * min(agreement, 0)
            if source is track or (landmarks and may_exchange):
                node_scores[index, -1, node] = score + SENIORITY_SCORE * min(track.observation_count, 10)
    radius = EXCLUSION_RADIUS * max(track.size for track in group)
    return Lattice(node_scores, motion_scores, build_exclusions(locations, used, radius))
