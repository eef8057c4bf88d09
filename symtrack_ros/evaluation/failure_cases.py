"""Selects and draws the frames with the largest errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import tally_finite
from symtrack_ros.evaluation.matching import Match
from symtrack_ros.evaluation.pose_metrics import find_double_counts
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.results import Person
from symtrack_ros.visualization.overlay import draw_label, draw_overlay

MAX_FOUND_CASES = 12  # per clip
MIN_FRAME_GAP = 10  # between two cases
MAX_JOINT_ERROR = 0.5  # label sizes; a larger error is clamped
CROP_SIZE = 480  # px


@dataclass(frozen=True)
class FailureCase:
    frame: int
    found: bool
    error: float  # mean over the scored joints, in label sizes
    cause: str
    label_xy: Array  # (14, 2) px
    people: tuple[Person, ...]  # all reported people of the frame


def find_failure_cases(match: Match) -> list[FailureCase]:
    """Return the found rows with the largest errors, in descending order, then the middle unfound row."""
    clamped_error = np.where(match.scored, np.fmin(match.error, MAX_JOINT_ERROR), np.nan)
    total_error, joint_count = tally_finite(clamped_error, axis=1)
    errors, causes = total_error / joint_count, _classify_errors(match)
    rows = select_worst_rows(errors, match.frame, match.found, MAX_FOUND_CASES)
    missed_rows = np.flatnonzero(~match.found)
    rows += missed_rows[len(missed_rows) // 2 :][:1].tolist()
    return [
        FailureCase(
            int(match.frame[row]),
            bool(match.found[row]),
            float(errors[row]),
            str(causes[row]),
            match.label_xy[row],
            _extract_people(match.poses, match.frame[row]),
        )
        for row in rows
    ]


def select_worst_rows(errors: Array, frames: Array, is_eligible: Array, max_count: int) -> list[int]:
    """Return eligible rows by descending `errors`, whose `frames` are at least MIN_FRAME_GAP apart."""
    rows: list[int] = []
    for row in np.argsort(-errors, kind="stable"):
        if len(rows) == max_count:
            break
        if is_eligible[row] and all(abs(frames[row] - frames[i]) >= MIN_FRAME_GAP for i in rows):
            rows.append(row)
    return rows


def draw_failure_cases(source: Source, cases: Sequence[FailureCase]) -> Iterator[tuple[FailureCase, bytes]]:
    """Yield for each case a JPEG crop around the labelled person, with the label and the reported people."""
    last_frame = max(case.frame for case in cases)
    for index, frame in enumerate(islice(source.open().frames, last_frame + 1)):
        for case in cases:
            if case.frame == index and isinstance(frame, Frame):
                yield case, _draw_crop(frame.image, case)


def _classify_errors(match: Match) -> Array:
    """Return (N,) the first cause that applies, or an empty string."""
    direct, crossed = (
        np.nansum(error[:, match.joints], axis=1) for error in (match.error, match.crossed_error)
    )
    causes = {
        "nobody reported": match.row < 0,
        "not found": ~match.found,
        "double count": find_double_counts(match).any(axis=1),
        "sides exchanged": crossed < 0.75 * direct,
    }
    return np.select(list(causes.values()), list(causes), "")


def _extract_people(poses: PoseTable, frame: int) -> tuple[Person, ...]:
    zeros = np.zeros(14, int)
    return tuple(
        Person(int(poses.id[row]), poses.xy[row].copy(), poses.state[row].copy(), zeros, zeros, zeros)
        for row in np.flatnonzero(poses.frame == frame)
    )


def _draw_crop(image: Array, case: FailureCase) -> bytes:
    box_min, box_max = np.nanmin(case.label_xy, axis=0), np.nanmax(case.label_xy, axis=0)
    side = np.clip(1.5 * (box_max - box_min).max(), 32, max(image.shape))
    margin = np.array(image.shape[1::-1]) - side
    origin = np.clip(
        (box_min + box_max - side) / 2, np.minimum(margin / 2, 0), np.maximum(margin, margin / 2)
    )
    scale = CROP_SIZE / side
    crop = cv2.warpAffine(image, scale * np.c_[np.eye(2), -origin], (CROP_SIZE, CROP_SIZE))
    draw_label(crop, scale * (case.label_xy - origin))
    people = [replace(person, xy=scale * (person.xy - origin)) for person in case.people]
    people = [
        person for person in people if (abs(person.xy - CROP_SIZE / 2) < CROP_SIZE / 2).all(axis=1).any()
    ]
    return cv2.imencode(".jpg", draw_overlay(crop, people), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
