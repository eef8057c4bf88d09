"""The filter of one person in the image. Its estimate also decides where the images are sampled."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn import links, measurements, motion, occlusion
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.dbn.measurements import Projection, TemplateVelocities
from symtrack_ros.dbn.selection import CandidateTable, SelectedCandidates, select_candidates
from symtrack_ros.dbn.visibility import OCCLUDED, VISIBLE, VisibilityCues, classify_joints
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.templates.tracking import TemplateFlow

_UNINFORMATIVE = 1e12  # a variance or a cost that leaves no influence on a choice


class ProposalState(NamedTuple):
    """What the filter keeps of a person's proposals."""

    stamp: int  # ns: the last frame in which the person had a candidate
    scale: float  # px/m, a running mean
    visibility: Array  # (P,) of the last candidates
    relative_depths: Array  # (P,) m behind the hips, a running mean
    latest_depths: Array  # (P,) the same of the last candidates
    mirrored_times: Array  # (P,) s for which the proposals' sides have contradicted the filter's
    ambiguities: Array  # (P,) px², of the last candidates


class Estimate2D(NamedTuple):
    stamp: int  # ns
    belief: Belief  # px
    proposed: ProposalState
    node_probabilities: Array  # (K,) that each occlusion node's part occludes the root
    site_visibility: Array  # (S,) probability
    joint_states: Array  # (J,) JointState
    visible_stamps: Array  # (J,) ns: when each joint was last visible, or else `first_stamp`
    first_stamp: int  # ns, of the person's first frame

    @property
    def was_visible(self) -> Array:
        """(J,) whether each joint has been visible since the first frame."""
        return self.visible_stamps > self.first_stamp


class ImageUpdate(NamedTuple):
    """The inputs of one frame's update from the images."""

    stamp: int  # ns
    image_shape: tuple[int, ...]
    predicted: Belief  # at `stamp`
    flow: TemplateFlow
    depths: Array  # (P,) m from any common origin


def initialize_estimate(
    stamp: int,
    table: CandidateTable,
    image_shape: tuple[int, ...],
    model: BodyModel,
    settings: UpperBodySettings,
) -> Estimate2D | None:
    """Start from a person's first candidates. Returns None if no point has one."""
    scale, count = table.scale, len(model.points)
    flat_prior = Belief(np.zeros(4 * count), np.eye(4 * count) * _UNINFORMATIVE, count, 2)
    selected = select_candidates(table, flat_prior, 0.0, _UNINFORMATIVE, model, settings)
    found = selected.confidences > 0
    if not found.any():
        return None
    points = np.where(found[:, None], selected.pixels, selected.pixels[found].mean(axis=0))
    for index, point in enumerate(model.points):
        if point.fallback is not None and not found[index]:
            points[index] = point.fallback @ points
    variances = np.where(found, selected.variances, (settings.max_spread * scale) ** 2)
    belief = motion.create_belief(points, np.diag(variances.repeat(2)), scale, model, settings)
    depths = selected.relative_depths
    occluded, _ = occlusion.compute_occlusion(points, depths, scale, model, settings)
    cues = VisibilityCues(selected.visibility, occluded, image_shape)
    return Estimate2D(
        stamp,
        belief,
        ProposalState(
            stamp, scale, selected.visibility, depths, depths, np.zeros(count), selected.ambiguities
        ),
        np.zeros(len(model.occlusion_nodes)),
        *classify_joints(belief, scale, cues, model, settings),
        np.full(len(model.joints), stamp),
        stamp,
    )


def apply_flow(
    previous: Estimate2D, update: ImageUpdate, model: BodyModel, settings: UpperBodySettings
) -> tuple[Estimate2D, TemplateVelocities]:
    """Apply the templates, weighted by the occlusion nodes, and then the links."""
    proposed, elapsed = previous.proposed, (update.stamp - previous.stamp) / NANOSECONDS
    scale, flow = proposed.scale, update.flow
    if settings.occlusion_nodes:
        points = _get_tracked_points(update.predicted.points, flow.origins, flow.shifts, flow.confidences)
        occluded, node_measurements = occlusion.compute_occlusion(
            points, update.depths, scale, model, settings
        )
        node_prior = occlusion.compute_node_prior(
            previous.node_probabilities, node_measurements, elapsed, settings
        )
    else:
        occluded, node_prior = np.zeros(len(model.sites)), np.eye(2 ** len(model.occlusion_nodes))[0]
    if elapsed > settings.smooth_time:  # a part has rotated meanwhile, so a mediocre match is seldom right
        flow = flow._replace(confidences=flow.confidences ** (elapsed / settings.smooth_time))
    velocities = _compute_velocities(
        flow,
        previous.site_visibility,
        occluded,
        elapsed,
        settings.template_slip * scale,
        settings.hidden_trust,
    )
    measured = TemplateVelocities(*velocities, node_prior, (settings.lost_speed * scale) ** 2)
    jacobians = _build_identity_projection(len(model.points)).jacobians
    belief, nodes = measurements.apply_templates(update.predicted, jacobians, measured, model, settings)
    belief = links.apply_links(belief, scale, elapsed, model, settings)
    cues = VisibilityCues(proposed.visibility, occluded, update.image_shape)
    site_visibility, states = classify_joints(belief, scale, cues, model, settings)
    visible_stamps = np.where(states == VISIBLE, update.stamp, previous.visible_stamps)
    return Estimate2D(
        update.stamp, belief, proposed, nodes, site_visibility, states, visible_stamps, previous.first_stamp
    ), measured


def apply_occluders(
    estimate: Estimate2D, previous: Estimate2D, occluded: Array, model: BodyModel
) -> Estimate2D:
    """Hide the sites that are behind something, with the (S,) probabilities `occluded`."""
    if occluded.max() <= 0.5:
        return estimate
    is_hidden = (occluded[model.joint_sites] > 0.5) & (estimate.joint_states == VISIBLE)
    return estimate._replace(
        site_visibility=np.where(occluded > 0.5, 1 - occluded, 1) * estimate.site_visibility,
        joint_states=np.where(is_hidden, np.uint8(OCCLUDED), estimate.joint_states),
        visible_stamps=np.where(is_hidden, previous.visible_stamps, estimate.visible_stamps),
    )


def apply_candidates(
    estimate: Estimate2D, selected: SelectedCandidates, scale: float, settings: UpperBodySettings
) -> Estimate2D:
    """Apply `selected` candidates, which give the person a `scale` in px/m."""
    old = estimate.proposed
    if not selected.confidences.any():
        proposed = old._replace(visibility=selected.visibility)
        return estimate._replace(proposed=proposed, site_visibility=0 * estimate.site_visibility)
    projection = _build_identity_projection(estimate.belief.point_count)
    belief = measurements.apply_candidates(estimate.belief, projection, selected, old.scale, settings)
    elapsed = (estimate.stamp - old.stamp) / NANOSECONDS
    weight = 1 - 0.5 ** (elapsed / settings.scale_memory)
    depths = old.relative_depths + weight * (selected.relative_depths - old.relative_depths)
    proposed = ProposalState(
        estimate.stamp,
        old.scale + weight * (scale - old.scale),
        selected.visibility,
        np.where(selected.relative_depths, depths, old.relative_depths),
        np.where(selected.relative_depths, selected.relative_depths, old.latest_depths),
        (old.mirrored_times + elapsed) * selected.mirrored,
        selected.ambiguities,
    )
    return Estimate2D(estimate.stamp, belief, proposed, *estimate[3:])


def find_side_permutation(
    estimate: Estimate2D, joints: Array, model: BodyModel, settings: UpperBodySettings
) -> Array | None:
    """Return the (P,) order of points whose sides match the tracker's (14, 2) `joints`; None if they do."""
    tables, margin = model.symmetry, settings.side_margin * estimate.proposed.scale
    gains = _compute_swap_gains(estimate.belief.points, joints, tables.pairs, tables.sources)
    if gains.max(initial=0) <= 0:
        return None
    groups = tables.groups[tables.pairs[:, 0]]
    thresholds = np.where(np.bincount(groups, gains) > margin, -margin, margin)  # a pair follows its group
    order, swapped = np.arange(len(model.points)), tables.pairs[gains > thresholds[groups]]
    order[swapped] = swapped[:, ::-1]
    return order if len(swapped) else None


def permute_points(estimate: Estimate2D, order: Array, model: BodyModel) -> Estimate2D:
    """Return the estimate in which point i is the former point `order[i]`."""
    old, joint_order = estimate.proposed, _reorder_by_point(model.visibility.joint_points, order)
    return Estimate2D(
        estimate.stamp,
        estimate.belief.permute_points(order),
        ProposalState(
            old.stamp,
            old.scale,
            old.visibility[order],
            old.relative_depths[order],
            old.latest_depths[order],
            old.mirrored_times * (order == np.arange(len(order))),
            old.ambiguities[order],
        ),
        estimate.node_probabilities[_reorder_by_point(model.node_points, order)],
        np.concatenate([estimate.site_visibility[order], estimate.site_visibility[len(order) :]]),
        estimate.joint_states[joint_order],
        estimate.visible_stamps[joint_order],
        estimate.first_stamp,
    )


def _reorder_by_point(item_points: Array, order: Array) -> list[int]:
    """Return the order of items that follow their points, given each item's point or -1."""
    items = {point: item for item, point in enumerate(item_points.tolist())}
    return [items.get(order[point], item) if point >= 0 else item for item, point in enumerate(item_points)]


@cache
def _build_identity_projection(point_count: int) -> Projection:
    return Projection(np.tile(np.eye(2), (point_count, 1, 1)), np.zeros((point_count, 2)))


@njit(cache=True, error_model="numpy")
def _compute_swap_gains(points: Array, joints: Array, pairs: Array, sources: Array) -> Array:
    """Return the px by which swapping each pair brings it nearer to `joints`, of which NaN is ignored."""
    gains = np.zeros(len(pairs))
    for pair in range(len(pairs)):
        for side in range(2):
            own, twin = pairs[pair, side], pairs[pair, 1 - side]
            x, y = joints[sources[own], 0], joints[sources[own], 1]
            straight = np.hypot(points[own, 0] - x, points[own, 1] - y)
            swapped = np.hypot(points[twin, 0] - x, points[twin, 1] - y)
            gains[pair] += straight - swapped if np.isfinite(straight) else 0.0
    return gains


@njit(cache=True, fastmath=True, error_model="numpy")
def _get_tracked_points(predicted: Array, origins: Array, shifts: Array, confidences: Array) -> Array:
    """Return the independent trackers' (P, 2) positions, or the `predicted` one where a tracker is lost."""
    points = predicted.copy()
    for p in range(len(points)):
        if confidences[p] > 0.5:
            for d in range(2):
                points[p, d] = origins[p, d] + shifts[p, d]
    return points


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_velocities(
    flow: TemplateFlow,
    previous_visibility: Array,
    occluded: Array,
    elapsed: float,
    min_std: float,
    occluded_weight: float,
) -> tuple[Array, Array, Array]:
    """Return the first three fields of TemplateVelocities.

    A template that is occluded in either frame may track the occluder, so it keeps only `occluded_weight`.
    """
    count = len(flow.confidences)
    velocities, covariances, confidences = np.empty((count, 2)), np.empty((count, 2, 2)), np.empty(count)
    for p in range(count):
        visibility = min(previous_visibility[p], 1 - occluded[p])
        confidences[p] = flow.confidences[p] * (occluded_weight + (1 - occluded_weight) * visibility)
        for d in range(2):
            velocities[p, d] = flow.shifts[p, d] / elapsed
            for e in range(2):
                covariances[p, d, e] = flow.covariances[p, d, e] / elapsed**2 + (d == e) * min_std**2
    return velocities, covariances, confidences
