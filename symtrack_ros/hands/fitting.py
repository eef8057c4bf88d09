"""Fits the hand model to one track, frame after frame."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE, DepthSampler
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.hands import depths, model
from symtrack_ros.hands.depths import DistancePrior, SurfaceRelief
from symtrack_ros.hands.model import PALM_LENGTH, PALM_LENGTH_STD, SITE_RADII, SITE_WEIGHTS
from symtrack_ros.hands.solver import (
    ROTATION,
    STEP_SIZE,
    HandEvidence,
    HandPose,
    HandPrior,
    find_surfaces,
    fit_pose,
    locate_sites,
)
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results.hands import PALM_POINTS, POINT_COUNT

# The errors of the measurements, in palm lengths.
POINT_STD, RELIEF_STD, SURFACE_STD = 0.07, 0.4, 0.06
PIXEL_STD = 0.7  # px, in addition
# The changes of the pose in 1 s, as standard deviations of a random walk.
DEPTH_AGILITY, TURN_AGILITY, ANGLE_AGILITY = 0.15, 1.0, 1.5  # m, rad, rad
LENGTH_STD, MAX_LENGTH_COUNT = 0.07, 15  # relative, of one fit's palm length; the fits that it averages
MIN_AGREEMENT = 0.3  # the least weight of the network's depths, if it is unsure of the side
MAX_SHAPE_AGE = NANOSECONDS // 10  # of a fit that predicts the readings better than the network does
MAX_ITERATIONS = 12
INLIER_GATE, OCCLUDER_GATE = 2.5, 4.0  # standard deviations of a reading from the fitted surface
MIN_ANCHORS, MAX_ANCHORS = 5, 10
INFLATION = 2.0  # on the fit's standard deviations, because the errors of the points are correlated
WRIST_STD = 0.12  # m between a hand's depth and its arm's wrist
OCCLUSION_GAP = 0.25  # palm lengths by which a surface is in front of a point that it hides
MIN_INLIERS = 2.0  # the sum of the confidences of the readings that are on the fitted hand


class HandView(NamedTuple):
    """What one frame offers to the fit of a hand."""

    stamp: int  # ns
    rays: Array  # (21, 2) at z = 1
    sampler: DepthSampler | None
    wrist_depth: float  # m of the arm's wrist; NaN if unknown


class HandFit(NamedTuple):
    stamp: int  # ns
    side: str
    pose: HandPose
    covariance: Array  # of a step of the solver
    palm_jacobian: Array  # (6, step size) of the palm's position and rotation
    points: Array  # (21, 3) m: on the track's rays, at the model's depths
    hidden: Array  # (21,) bool
    anchors: SurfaceRelief  # the readings that agreed best with the model
    depth_stamp: int | None  # ns: when the depths last agreed with the hand
    length_count: int  # fits in which they did

    @property
    def distance(self) -> float:
        """m: the points' mean depth."""
        return float(self.points[:, 2].sum()) / POINT_COUNT


def update_fit(
    track: HandTrack, view: HandView, previous: HandFit | None, settings: UpperBodySettings
) -> HandFit:
    """Between network runs the hand is rigid, so only its anchors are measured, as long as they agree."""
    previous = previous if previous and previous.side == track.side else None
    if previous and track.observed_stamp < view.stamp:
        if not (view.sampler or previous.length_count):
            return _move_fit(previous, view, previous.distance)
        if view.sampler and len(previous.anchors.sites) >= MIN_ANCHORS:
            prior = _predict_distance(view, previous, math.nan)
            readings = depths.read_depths(track, view.sampler, previous.anchors, prior, settings)
            distance = depths.find_distance(
                readings, previous.anchors, previous.pose.length / prior.mean, prior
            )
            if abs(distance - prior.mean) < prior.std:
                return _move_fit(previous, view, distance)._replace(depth_stamp=view.stamp)
    return fit_hand(track, view, previous, settings)


def fit_hand(
    track: HandTrack, view: HandView, previous: HandFit | None, settings: UpperBodySettings
) -> HandFit:
    """Without depths, the size in the image and the palm's length give the distance."""
    evidence, distance, size = _gather_evidence(track, view, previous, settings)
    mirror = np.array([1 if track.side == "right" else -1, 1, 1])
    starts = [_translate_pose(previous.pose, view.rays, distance)] if previous else []
    if track.observed_stamp == view.stamp or not previous:
        point_depths = (distance * np.maximum(1 + sign * evidence.reliefs, 0.5) for sign in (1, -1))
        starts += [_align_model(view.rays, values, mirror, distance * size) for values in point_depths]
    prior = _build_prior(previous, starts[0], view.stamp, bool(evidence.confidences.any()))
    pose, _, hessian = min(
        (fit_pose(start, evidence, prior, MAX_ITERATIONS) for start in starts), key=itemgetter(1)
    )
    sites, derivatives = locate_sites(pose)
    surfaces, _ = find_surfaces(sites, pose.length, evidence.bulges)
    errors = (evidence.depths - surfaces) / evidence.depth_stds
    agreements = evidence.confidences * (abs(errors) < INLIER_GATE)
    is_measured = agreements.sum() >= MIN_INLIERS
    anchors = np.argsort(-agreements * SITE_RADII, kind="stable")[
        : min(np.count_nonzero(agreements), MAX_ANCHORS) * is_measured
    ]
    fronts = np.where((evidence.confidences > 0.5) & (errors < -OCCLUDER_GATE), evidence.depths, surfaces)
    hidden = sites[:, 2] - fronts > pose.length * (SITE_RADII + OCCLUSION_GAP)
    return HandFit(
        view.stamp,
        track.side,
        pose,
        INFLATION**2 * np.linalg.inv(hessian + 1e-6 * np.eye(STEP_SIZE)),
        np.vstack([derivatives[PALM_POINTS].mean(axis=0), np.eye(3, STEP_SIZE, ROTATION)]),
        to_points(view.rays, sites[:POINT_COUNT, 2]),
        hidden[:POINT_COUNT],
        SurfaceRelief(anchors, evidence.depths[anchors] / sites[:POINT_COUNT, 2].mean() - 1),
        view.stamp if is_measured else previous.depth_stamp if previous else None,
        min((previous.length_count if previous else 0) + int(is_measured), MAX_LENGTH_COUNT),
    )


def to_points(rays: Array, point_depths: Array) -> Array:
    """Return (N, 3) m from (N, 2) `rays` and (N,) m."""
    points = np.ones((len(rays), 3))
    points[:, :2] = rays
    return points * point_depths[:, None]


def _gather_evidence(
    track: HandTrack, view: HandView, previous: HandFit | None, settings: UpperBodySettings
) -> tuple[HandEvidence, float, float]:
    """Also return the hand's rough distance in m, and its palm's length over that distance."""
    pixel = float((np.ptp(view.rays, axis=0).sum() + 1e-9) / (np.ptp(track.xy, axis=0).sum() + 1e-6))
    size = track.size * pixel
    # The network mirrors the depths of a hand that it takes for the other side.
    agreement = math.tanh(track.landmarks.right_logit / 2) * (1 if track.side == "right" else -1)
    reliefs = math.copysign(pixel, agreement) * track.landmarks.depths
    size_distance = (previous.pose.length if previous else PALM_LENGTH) / size
    prior = _predict_distance(view, previous, size_distance)
    readings, distance = np.zeros((len(SITE_RADII), 3)), math.nan
    if view.sampler:
        is_recent = previous and view.stamp - previous.stamp < MAX_SHAPE_AGE
        offsets = previous.points[:, 2] / previous.distance - 1 if previous and is_recent else reliefs
        relief = SurfaceRelief(np.arange(len(SITE_RADII)), SITE_WEIGHTS @ offsets - SITE_RADII * size)
        readings = depths.read_depths(track, view.sampler, relief, prior, settings)
        distance = depths.find_distance(readings, relief, size, prior)
    if math.isnan(distance):
        distance, readings = prior.mean if previous and previous.length_count else size_distance, 0 * readings
    evidence = HandEvidence(
        view.rays,
        math.hypot(POINT_STD * size, PIXEL_STD * pixel),
        reliefs,
        RELIEF_STD * size / max(abs(agreement), MIN_AGREEMENT),
        readings[:, DEPTH].copy(),
        np.sqrt(readings[:, VARIANCE] + (SURFACE_STD * distance * size) ** 2),
        readings[:, CONFIDENCE].copy(),
        _compute_bulges(SITE_WEIGHTS @ view.rays / size),
    )
    return evidence, distance, size


def _build_prior(previous: HandFit | None, start: HandPose, stamp: int, has_depth: bool) -> HandPrior:
    """The length is fixed until depths make it observable. Without `previous` only it has a precision."""
    count = previous.length_count if previous else 0
    elapsed = (stamp - previous.stamp) / NANOSECONDS if previous else math.inf
    precisions = np.array([DEPTH_AGILITY**-2 * bool(count), TURN_AGILITY**-2, 0, ANGLE_AGILITY**-2]) / elapsed
    precisions[2] = PALM_LENGTH_STD**-2 + count * LENGTH_STD**-2 if has_depth or count else 1e6
    return HandPrior(previous.pose if previous else start._replace(length=PALM_LENGTH), precisions)


def _move_fit(fit: HandFit, view: HandView, distance: float) -> HandFit:
    """Put `fit` on the rays of `view` at `distance` m, and turn it about the optical axis as they have."""
    points = to_points(view.rays, fit.points[:, 2] + (distance - fit.distance))
    before, after = ((values[:, :2] / values[:, 2:]) @ [1, 1j] for values in (fit.points, points))
    turn = np.vdot(before - before.sum() / POINT_COUNT, after) + 1e-12
    cos, sin = turn.real / abs(turn), turn.imag / abs(turn)
    axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ fit.pose.axes
    pose = fit.pose._replace(position=fit.pose.position + points[0] - fit.points[0], axes=axes)
    return fit._replace(stamp=view.stamp, pose=pose, points=points)


def _predict_distance(view: HandView, previous: HandFit | None, size_distance: float) -> DistancePrior:
    """`size_distance` is what the size in the image gives."""
    if previous and previous.depth_stamp is not None:
        age = (view.stamp - previous.depth_stamp) / NANOSECONDS
        return DistancePrior(previous.distance, 2 * DEPTH_AGILITY * math.sqrt(age))
    if view.wrist_depth > 0:
        return DistancePrior(view.wrist_depth, WRIST_STD)
    return DistancePrior(size_distance, 1.5 * PALM_LENGTH_STD * size_distance)


def _compute_bulges(sites: Array) -> Array:
    """Return `HandEvidence.bulges` for the (S, 2) lateral positions `sites`, in palm lengths."""
    positions = sites @ [1, 1j]
    return np.sqrt((1 - (abs(positions[:, None] - positions) / SITE_RADII) ** 2).clip(0))


def _translate_pose(pose: HandPose, rays: Array, distance: float) -> HandPose:
    """Return `pose` with the mean of its points at the depth `distance` m on the mean of `rays`."""
    center = pose.length * pose.axes @ model.compute_points(pose.angles)[0].mean(axis=0)
    return pose._replace(position=distance * np.append(rays.mean(axis=0), 1) - center)


def _align_model(rays: Array, point_depths: Array, mirror: Array, length: float) -> HandPose:
    """Return the pose that is nearest to the points at `point_depths` on `rays`, by Kabsch's method."""
    points = to_points(rays, point_depths)
    bones = np.diff(points[1:].reshape(5, 4, 3), axis=1)[1:]
    extensions = np.linalg.norm(bones.sum(axis=1), axis=1) / (
        np.linalg.norm(bones, axis=2).sum(axis=1) + 1e-9
    )
    curls = np.interp(extensions, (0.4, 0.8, 0.95, 1), (3, 1.5, 0.7, 0))
    angles = model.MEAN_ANGLES * np.append(np.ones(model.THUMB_ANGLE_COUNT), curls.repeat(4))
    weights = np.full((POINT_COUNT, 1), 0.3)
    weights[PALM_POINTS] = 1
    local = model.compute_points(angles)[0] * mirror
    u, _, vt = np.linalg.svd((weights * (points - points.mean(axis=0))).T @ (local - local.mean(axis=0)))
    rotation = u * [1, 1, np.linalg.det(u @ vt)] @ vt
    return _translate_pose(HandPose(points[0], rotation * mirror, length, angles), rays, point_depths.mean())
