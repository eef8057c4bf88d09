"""Selects the candidate that measures each point. The two points of a limb pair never share one.

A point that gets none is not visible. Its best candidate applies only once it may have drifted by
`skipped_spread`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel, SymmetryTables
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.results import EMPTY_SCORE, Candidates
from symtrack_ros.skeleton import Skeleton

MAX_COORDINATE = 10.0  # image sides; a candidate beyond this is discarded
MIN_SIZE = 10.0  # px of a person
X, Y, MARGINAL, VISIBILITY, RELATIVE_DEPTH = range(5)  # the columns of a CandidateTable


class CandidateTable(NamedTuple):
    """One person's candidates in one frame."""

    stamp: int  # ns
    scale: float  # px/m
    rows: Array  # (14, slots, 5) by `skeleton.JOINTS`; MARGINAL is EMPTY_SCORE in an unused slot


class SelectedCandidates(NamedTuple):
    pixels: Array  # (P, 2) px
    variances: Array  # (P,) px²
    confidences: Array  # (P,) probability that the candidate is the point; 0 where none was selected
    visibility: Array  # (P,)
    relative_depths: Array  # (P,) m behind the hips; 0 where unknown
    ambiguities: Array  # (P,) px², the mean squared distance of the point's other candidates, by their scores
    mirrored: Array  # (P,) bool: in the point's group of pairs, the proposals' left was taken as right


class _SelectionParameters(NamedTuple):
    visible_std: float  # px
    occluded_std: float  # px
    skipped_std: float  # px
    exclusion_radius: float  # px
    continuity_weight: float
    skip_cost: float
    mirror_cost: float
    confidence: float
    depth_gain: float  # m for each unit of the proposals' relative depth
    max_ambiguity: float  # px


def build_candidate_table(
    candidates: Candidates, skeleton: Skeleton, image_side: int, model: BodyModel
) -> CandidateTable:
    """`candidates` are for the parts of `skeleton`, in an image whose longer side is `image_side` px."""
    limit = MAX_COORDINATE * image_side
    arrays = (
        candidates.xy,
        candidates.marginal,
        candidates.appearance,
        candidates.visibility,
        candidates.depth,
    )
    rows = _build_rows(
        tuple(np.array(values, np.float32, order="C") for values in arrays), skeleton.joints, limit
    )
    return CandidateTable(
        candidates.stamp, min(max(float(candidates.size), MIN_SIZE), limit) / model.stature, rows
    )


def select_candidates(
    table: CandidateTable,
    belief: Belief,
    age: float,
    mirror_cost: float,
    model: BodyModel,
    settings: UpperBodySettings,
) -> SelectedCandidates:
    """Select by score and by distance from a 2D `belief` that is `age` seconds later than `table`.

    The result is extrapolated to the belief's time. Exchanging a group's sides costs `mirror_cost`.
    """
    parameters = _SelectionParameters(
        settings.seen_spread * table.scale,
        settings.guess_spread * table.scale,
        settings.skipped_spread * table.scale,
        settings.exclusion_radius * table.scale,
        settings.continuity,
        settings.skip_cost,
        mirror_cost,
        settings.proposal_trust,
        settings.relief_gain * model.stature,
        settings.max_spread * table.scale,
    )
    return SelectedCandidates(*_select_candidates(table.rows, belief, age, model.symmetry, parameters))


@njit(cache=True, fastmath=True, error_model="numpy")
def _select_candidates(
    rows: Array, belief: Belief, age: float, tables: SymmetryTables, parameters: _SelectionParameters
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    mean, count, sources = belief.mean, belief.point_count, tables.sources
    pixels = np.empty((count, 2))
    for p in range(count):
        for d in range(2):
            pixels[p, d] = mean[2 * p + d] - age * mean[2 * (count + p) + d]
    slots, costs = _assign_slots(rows, pixels, belief.covariance, tables, parameters, False)
    mirrored_slots, mirrored_costs = _assign_slots(rows, pixels, belief.covariance, tables, parameters, True)
    mirrored = (mirrored_costs < costs)[tables.groups]

    variances, confidences = np.ones(count), np.zeros(count)
    visibility, relative_depths, ambiguities = np.zeros(count), np.zeros(count), np.zeros(count)
    for p in range(count):
        source, slot = (tables.twins[p], mirrored_slots[p]) if mirrored[p] else (p, slots[p])
        is_skipped = slot == rows.shape[1]
        if is_skipped:  # the point is probably behind its twin
            slot = np.argmax(rows[sources[source], :, MARGINAL])
        chosen = rows[sources[source], slot]
        if chosen[MARGINAL] <= EMPTY_SCORE / 2:
            continue
        ambiguities[p] = _compute_ambiguity(rows[sources[source]], slot, parameters.max_ambiguity)
        relative_depths[p] = chosen[RELATIVE_DEPTH] * parameters.depth_gain
        if is_skipped and belief.covariance[2 * p, 2 * p] < parameters.skipped_std**2:
            continue
        for d in range(2):
            pixels[p, d] = chosen[d] + age * mean[2 * (count + p) + d]
        visibility[p], confidences[p] = 0.0 if is_skipped else chosen[VISIBILITY], parameters.confidence
        variances[p] = (
            parameters.skipped_std**2 if is_skipped else _compute_variance(visibility[p], parameters)
        )
    return pixels, variances, confidences, visibility, relative_depths, ambiguities, mirrored


@njit(cache=True, fastmath=True, error_model="numpy")
def _assign_slots(
    rows: Array,
    expected: Array,
    covariance: Array,
    tables: SymmetryTables,
    parameters: _SelectionParameters,
    mirrored: bool,
) -> tuple[Array, Array]:
    """Return each point's cheapest slot, one past the last for none, and the cost of each group of pairs."""
    count, slot_count, weight = len(expected), rows.shape[1], parameters.continuity_weight
    costs, slots = np.empty((count, slot_count + 1)), np.empty(count, np.int64)
    for p in range(count):
        row = rows[tables.sources[tables.twins[p] if mirrored else p]]
        variance = (covariance[2 * p, 2 * p] + covariance[2 * p + 1, 2 * p + 1]) / 2
        for k in range(slot_count):
            if row[k, MARGINAL] <= EMPTY_SCORE / 2:
                costs[p, k] = -EMPTY_SCORE
                continue
            squared = (row[k, X] - expected[p, 0]) ** 2 + (row[k, Y] - expected[p, 1]) ** 2
            total_variance = variance + _compute_variance(row[k, VISIBILITY], parameters)
            costs[p, k] = weight * np.log(1 + squared / (4 * total_variance)) - row[k, MARGINAL]
        costs[p, slot_count] = parameters.skip_cost
        slots[p] = np.argmin(costs[p])
    totals = np.full(count, parameters.mirror_cost if mirrored else 0.0)
    for pair in range(len(tables.pairs)):
        left, right = tables.pairs[pair, 0], tables.pairs[pair, 1]
        radius = parameters.exclusion_radius * tables.on_limb[left]  # in profile, shoulders or hips coincide
        slots[left], slots[right], cost = _assign_pair(
            rows[tables.sources[left]], costs[left], costs[right], radius
        )
        totals[tables.groups[left]] += cost
    return slots, totals


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_variance(visibility: float, parameters: _SelectionParameters) -> float:
    """Interpolate geometrically between the variances of a visible and an occluded candidate."""
    return (
        parameters.visible_std * (parameters.occluded_std / parameters.visible_std) ** (1 - visibility)
    ) ** 2


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_ambiguity(row: Array, slot: int, max_distance: float) -> float:
    """Return the mean squared px from the candidate in `slot` to those in `row`, weighted by their scores."""
    best, total, moment = row[:, MARGINAL].max(), 0.0, 0.0
    for k in range(len(row)):
        weight = np.exp(max(row[k, MARGINAL] - best, -30.0))
        squared = (row[k, X] - row[slot, X]) ** 2 + (row[k, Y] - row[slot, Y]) ** 2
        total, moment = total + weight, moment + weight * min(squared, max_distance**2)
    return moment / total


@njit(cache=True, fastmath=True, error_model="numpy")
def _assign_pair(row: Array, left_costs: Array, right_costs: Array, radius: float) -> tuple[int, int, float]:
    """Return the cheapest two slots whose candidates in `row` are over `radius` px apart, and their cost."""
    skip = len(row)
    best = (skip, skip, left_costs[skip] + right_costs[skip])
    for a in range(skip + 1):
        for b in range(skip + 1):
            if left_costs[a] + right_costs[b] >= best[2]:
                continue
            if max(a, b) == skip or np.hypot(row[a, X] - row[b, X], row[a, Y] - row[b, Y]) > radius:
                best = (a, b, left_costs[a] + right_costs[b])
    return best


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_rows(arrays: tuple[Array, ...], joint_parts: Array, limit: float) -> Array:
    xy, marginal, appearance, visibility, depth = arrays
    rows = np.empty((len(joint_parts), xy.shape[1], 5))
    for joint, part in enumerate(joint_parts):
        for k in range(xy.shape[1]):
            is_used = False
            for t in range(appearance.shape[2]):
                is_used |= appearance[part, k, t] > EMPTY_SCORE / 2
            for d in range(2):
                rows[joint, k, d] = min(max(xy[part, k, d], -limit), limit)
                is_used &= abs(xy[part, k, d]) < limit
            rows[joint, k, MARGINAL] = marginal[part, k] if is_used else EMPTY_SCORE
            rows[joint, k, VISIBILITY] = min(max(visibility[part, k], 0.0), 1.0)
            rows[joint, k, RELATIVE_DEPTH] = depth[part, k]
    return rows
