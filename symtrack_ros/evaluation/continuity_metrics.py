"""Time to first detection and lost tracks, over each appearance: a labelled person's stay in view."""

import math

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, compute_ratio, tally_masked
from symtrack_ros.evaluation.gaps import compute_frame_times, find_gaps
from symtrack_ros.evaluation.matching import Match
from symtrack_ros.evaluation.metrics import NEVER, Metrics

MAX_LABEL_SPACING = 2  # median spacings; up to this, an image that lacks a person may be just unlabelled


def count_continuity_metrics(match: Match) -> Counts:
    times, continues = compute_frame_times(match.poses.stamps)[match.frame], _find_continuing_rows(match)
    first_rows, appearance = np.flatnonzero(~continues), np.cumsum(~continues) - 1
    detection_times = np.full(len(first_rows), np.inf)
    np.minimum.at(detection_times, appearance[match.found], times[match.found])
    return Counts(
        detection_delays=(detection_times - times[first_rows]).tolist(),
        lost_gaps=find_gaps(continues, match.found, times).durations.tolist(),
        label_interval=tally_masked(np.diff(times), continues[1:]),
    )


def compute_continuity_metrics(counts: Counts) -> Metrics:
    """An appearance that is never found has an infinite delay, which is given as NEVER."""
    delays, gaps = counts["detection_delays"], counts["lost_gaps"]
    return {
        "appearances": len(delays),
        "never_found": delays.count(math.inf),
        "first_detection_median_s": _round_duration(float(np.median(delays)) if delays else None),
        "first_detection_worst_s": _round_duration(max(delays, default=None)),
        "first_detection_worst_found_s": _round_duration(max(filter(math.isfinite, delays), default=None)),
        "lost_tracks": len(gaps),
        "longest_gap_s": _round_duration(max(gaps, default=None)),
        "label_interval_s": compute_ratio(counts["label_interval"]),
    }


def _find_continuing_rows(match: Match) -> Array:
    """Return (N,) whether a row has the previous row's person, with no absence in between."""
    is_same_track, frame_steps = np.diff(match.label_track) == 0, np.diff(match.frame)
    is_absent = np.diff(np.searchsorted(np.unique(match.image_frames), match.frame)) > 1
    if not match.labels.everyone_labeled and is_same_track.any():
        is_absent &= frame_steps > MAX_LABEL_SPACING * np.median(frame_steps[is_same_track])
    continues = np.zeros(len(match.frame), bool)
    continues[1:] = is_same_track & ~is_absent
    return continues


def _round_duration(seconds: float | None) -> float | str | None:
    return NEVER if seconds == math.inf else seconds and round(seconds, 4)
