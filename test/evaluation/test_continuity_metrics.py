"""A timeline has one character per frame, 0.1 s apart: F found, m missed, - absent, . image not listed."""

import math
import re
import statistics
from dataclasses import replace

import numpy as np
import pytest
from builders import POSE, build_annotation, build_coco, build_person, build_skeletons, save_labels

from symtrack_ros.evaluation.continuity_metrics import compute_continuity_metrics, count_continuity_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable


@pytest.fixture
def count_clip(tmp_path):
    def count_timelines(*timelines, stamps=None, everyone_labeled=True):
        """Each of `timelines` is one person. Everybody is reported in the images that are not listed."""
        annotations, frames = [], []
        for frame, symbols in enumerate(zip(*timelines, strict=True)):
            people = [(track, POSE + 200 * track, symbol) for track, symbol in enumerate(symbols)]
            annotations += [build_annotation(frame, xy, track_id=i) for i, xy, s in people if s in "Fm"]
            frames.append(tuple(build_person(xy, i) for i, xy, s in people if s in "F."))
        tree = build_coco(len(frames), annotations[::-1], everyone_labelled=everyone_labeled)
        tree["images"] = [image for image in tree["images"][::-1] if timelines[0][image["id"]] != "."]
        poses = PoseTable.from_results(build_skeletons(*frames))
        poses = poses if stamps is None else replace(poses, stamps=stamps)
        return count_continuity_metrics(match_people(save_labels(tmp_path, tree), poses))

    return count_timelines


def test_a_return_is_a_new_appearance_and_not_a_lost_track(count_clip):
    assert compute_continuity_metrics(count_clip("mFFmmF--mmmFm")) == {
        "appearances": 2,
        "never_found": 0,
        "first_detection_median_s": 0.2,
        "first_detection_worst_s": 0.3,
        "first_detection_worst_found_s": 0.3,
        "lost_tracks": 2,
        "longest_gap_s": 0.2,
        "label_interval_s": 0.1,
    }


@pytest.mark.parametrize(
    ("timeline", "median", "worst_found"), [("F-mmF-m", 0.2, 0.2), ("F-m", "never", 0), ("mm", "never", None)]
)
def test_never_found_ranks_last_in_the_median_and_the_worst(count_clip, timeline, median, worst_found):
    metrics = compute_continuity_metrics(count_clip(timeline))
    assert (metrics["never_found"], metrics["first_detection_worst_s"]) == (1, "never")
    assert metrics["first_detection_median_s"] == median
    assert metrics["first_detection_worst_found_s"] == worst_found


@pytest.mark.parametrize(("timeline", "everyone_labeled"), [("m..F..m..F", True), ("m--F--m--F", False)])
def test_sparse_labels_are_timed_at_their_interval(count_clip, timeline, everyone_labeled):
    metrics = compute_continuity_metrics(count_clip(timeline, everyone_labeled=everyone_labeled))
    assert (metrics["appearances"], metrics["lost_tracks"]) == (1, 1)
    assert (
        metrics["first_detection_worst_s"] == metrics["longest_gap_s"] == metrics["label_interval_s"] == 0.3
    )


@pytest.mark.parametrize(("timeline", "expected"), [("FFF-FF", 1), ("FFF--FF", 2), ("FFF....FF", 1)])
def test_partial_labels_need_over_twice_their_spacing_for_an_absence(count_clip, timeline, expected):
    assert compute_continuity_metrics(count_clip(timeline, everyone_labeled=False))["appearances"] == expected


def test_a_clip_without_people_has_no_durations(count_clip):
    for key, value in compute_continuity_metrics(count_clip("---")).items():
        assert value == (None if key.endswith("_s") else 0)


def measure_by_brute_force(timeline, times):
    """Return the delay of each appearance, and the duration of each gap."""
    text = timeline.replace(".", "")
    times = [time for time, symbol in zip(times, timeline, strict=True) if symbol != "."]
    delays = [
        times[text.index("F", run.start())] - times[run.start()] if "F" in run[0] else math.inf
        for run in re.finditer("[Fm]+", text)
    ]
    return delays, [times[run.end() - 1] - times[run.start()] for run in re.finditer("Fm+", text)]


@pytest.mark.parametrize("seed", range(30))
def test_metrics_pooled_over_clips_match_brute_force(count_clip, seed):
    rng, counts, delays, gaps = np.random.default_rng(seed), Counts(), [], []
    for _ in range(2):
        symbols = rng.choice(list("Fm-"), (rng.integers(1, 4), 30), p=rng.dirichlet([8, 6, 2]))
        symbols[:, rng.random(30) < rng.choice([0, 0.5])] = "."
        timelines, milliseconds = list(map("".join, symbols)), np.cumsum(rng.integers(10, 200, 30))
        counts += count_clip(*timelines, stamps=milliseconds * 10**6)
        for timeline in timelines:
            person_delays, person_gaps = measure_by_brute_force(timeline, milliseconds / 1000)
            delays, gaps = delays + person_delays, gaps + person_gaps
    expected = {
        "appearances": len(delays),
        "never_found": sum(map(math.isinf, delays)),
        "first_detection_median_s": statistics.median(delays),
        "first_detection_worst_s": max(delays),
        "first_detection_worst_found_s": max(set(delays) - {math.inf}),
        "lost_tracks": len(gaps),
        "longest_gap_s": max(gaps),
    }
    metrics = compute_continuity_metrics(counts)
    actual = {key: math.inf if metrics[key] == "never" else metrics[key] for key in expected}
    assert actual == pytest.approx(expected)
