"""The figures that docs/benchmarks.md requires of bodies, through the whole pipeline."""

import numpy as np
import pytest

from symtrack_ros.evaluation.body_metrics import compute_body_metrics, count_body_metrics
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import DepthSource, Posture


@pytest.fixture(scope="module")
def run_sequence():
    pipeline = Pipeline()

    def run_clip(directory, mode):
        (clip,) = find_clips([Source(directory)], mode)
        pipeline.reset()
        results = [record.bodies for record in pipeline.run(clip.source.open().frames)]
        return results, count_body_metrics(match_people(clip.read_labels(), PoseTable.from_results(results)))

    return run_clip


@pytest.mark.parametrize(
    ("mode", "sequences", "max_errors"),
    [
        ("stereo", ["rendered/turn", "rendered/walk_profile"], (6, 6)),
        ("depth", ["close/point"], (4, 4)),
        ("mono", ["rendered/turn", "rendered/walk_profile"], (21.4, 7.0)),
        ("mono", ["mocap/beam_2"], (35.1, 11.8)),
    ],
)
def test_errors_and_capsules(data, run_sequence, mode, sequences, max_errors):
    metrics = compute_body_metrics(sum((run_sequence(data / name, mode)[1] for name in sequences), Counts()))
    assert metrics["error_3d_cm"] < max_errors[0] and metrics["relative_error_3d_cm"] < max_errors[1]
    assert metrics["coverage"] > 95 and metrics["inside_95"] > 88 and metrics["inside_capsules"] > 99


@pytest.mark.parametrize("mode", ["depth", "mono"])
def test_a_person_who_sits_and_lies_down(data, run_sequence, mode):
    results, counts = run_sequence(data / "close" / "sit_lie", mode)
    assert {result.people[0].posture for result in results[60:100]} == {Posture.SITTING}
    assert {result.people[0].posture for result in results[125:]} == {Posture.LYING}
    assert compute_body_metrics(counts)["clearance_overstated"] < 1


@pytest.mark.parametrize("mode", ["stereo", "depth"])
def test_legs_alone_are_measured(alter_sequence, run_sequence, mode):
    results, _ = run_sequence(alter_sequence("legs_only", "close/point"), mode)
    sources = np.array([result.people[0].depth_source[10:] for result in results[30:]])
    assert (sources == DepthSource.MEASURED).mean() > 0.8
