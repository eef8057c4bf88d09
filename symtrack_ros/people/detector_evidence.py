"""Combines the strength of an observation with the scores of the detector's recent boxes around it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from symtrack_ros.appearance.model import Detection, TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.boxes import stack_boxes
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.timed_observation import TimedObservation

LIFETIME = 0.45 * NANOSECONDS  # ns for which a detector run is evidence
OVERLAP_RANGE = (0.2, 0.55)  # intersection over union, between which a box's weight rises from 0 to 1
MIN_OVERLAP_LEAD = 0.1  # by which a box must fit an observation better than any other person
# The logit that a weighted score adds, from a logistic regression on the examples of the person score.
SUPPORT_KNOTS, LOGIT_KNOTS = (0.1, 0.25, 0.35, 0.6), (-1.8, 0.0, 1.6, 4.0)
VISIBILITY_GAIN = 2.5  # on the strength: below 0.1 the pose is a guess, so no joint is visible


@dataclass(frozen=True)
class _DetectorRun:
    stamp: int  # ns
    tile: Region
    boxes: Array  # (N, 2, 2) px
    scores: Array  # (N,)


class DetectorEvidence:
    def __init__(self) -> None:
        self._has_scores = False  # whether the model has ever returned a `Detection`
        self._runs: list[_DetectorRun] = []

    def add_run(self, regions: list[Region], tile: Region, stamp: int) -> None:
        detections = [region for region in regions if isinstance(region, Detection)]
        self._has_scores |= bool(detections)
        boxes, scores = stack_boxes([item.box for item in detections]), [item.score for item in detections]
        self._runs = [run for run in self._runs if stamp - run.stamp < LIFETIME]
        self._runs.append(_DetectorRun(stamp, tile, boxes, np.array(scores)))

    def adjust_strength(
        self, observation: TimedObservation, others: list[TimedObservation]
    ) -> TimedObservation:
        """`others` are the latest observations of other people: a box that fits one supports only that."""
        runs = [
            run
            for run in self._runs
            if observation.stamp - run.stamp < LIFETIME
            and np.abs(observation.boxes[0] - run.tile.center).max() <= run.tile.side / 2 + 1
        ]
        if not (runs and self._has_scores):
            return replace(observation, support=0.0) if self._has_scores else observation
        boxes = np.concatenate([run.boxes for run in runs])
        overlaps = observation.compute_box_overlaps(boxes)
        for other in others:
            overlaps *= other.compute_box_overlaps(boxes) < overlaps - MIN_OVERLAP_LEAD
        scores = np.interp(overlaps, OVERLAP_RANGE, (0, 1)) * np.concatenate([run.scores for run in runs])
        support = float(scores.max(initial=0))
        evidence = float(np.interp(support, SUPPORT_KNOTS, LOGIT_KNOTS))
        if isinstance(observation.region, TruncatedRegion):  # the detector often misses a body without a head
            evidence = max(evidence, 0)
        strength, pool = float(expit(logit(observation.strength) + evidence)), observation.pool
        return replace(
            observation,
            strength=strength,
            pool=replace(pool, visibility=np.minimum(pool.visibility, 0.25 + VISIBILITY_GAIN * strength)),
            support=support,
            detected_box=boxes[scores.argmax()] if support else None,
        )
