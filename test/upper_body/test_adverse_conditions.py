"""No false claim within reach or in the conditions of ../shared/cases, with the real network's proposals."""

import numpy as np
import pytest

from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.metrics import compute_metrics, score_upper_bodies
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import DepthSource, Status
from symtrack_ros.skeleton import UPPER_JOINTS, JointState

MODES = ("depth", "stereo")
RIGHT_WRIST = UPPER_JOINTS.index("right_wrist")


@pytest.fixture(scope="module")
def run_sequence():
    """A function that yields a directory's upper bodies and counts for each mode, on the same proposals."""
    pipeline = Pipeline()

    def generate_results(directory, modes=MODES):
        proposals = {}
        for mode in modes:
            (clip,), records = find_clips([Source(directory)], mode), []
            pipeline.reset()
            for frame in clip.source.open().frames:
                records += pipeline.update(frame, proposals.get(frame.stamp))
                proposals[frame.stamp] = pipeline.proposals
            bodies = [record.upper_bodies for record in records + pipeline.flush()]
            yield bodies, score_upper_bodies(clip.read_labels(), bodies)

    return generate_results


def gather_field(bodies, name):
    return np.array([getattr(person, name) for result in bodies for person in result.people])


def test_claims_within_reach_are_true(data, run_sequence):
    names = ("close_handover", "offer", "point", "sit_lie")
    total = sum((counts for name in names for _, counts in run_sequence(data / "close" / name)), Counts())
    metrics = compute_metrics(total)
    assert metrics["false_claims"] < 1
    assert metrics["wrists_within_5_cm"] > 88
    assert metrics["inside_95"] > 93


def test_a_parcel_occludes_the_wrist(alter_sequence, run_sequence):
    for bodies, counts in run_sequence(alter_sequence("parcel")):
        assert compute_metrics(counts)["false_claims"] < 2
        assert np.mean(gather_field(bodies, "depth_source")[:, RIGHT_WRIST] == DepthSource.MEASURED) < 0.1
        assert np.mean(gather_field(bodies, "state")[:, RIGHT_WRIST] == JointState.VISIBLE) < 0.2


def test_no_joint_takes_the_depth_of_a_board(alter_sequence, run_sequence):
    for bodies, counts in run_sequence(alter_sequence("board")):
        assert compute_metrics(counts)["false_claims"] < 2
        is_measured = gather_field(bodies, "depth_source") == DepthSource.MEASURED
        assert gather_field(bodies, "xyz")[is_measured, 2].min() > 1.0  # the board is at 0.8 m


def test_a_doubled_scale_is_a_named_fault(alter_sequence, run_sequence):
    for bodies, _ in run_sequence(alter_sequence("double_scale")):
        assert (gather_field(bodies, "depth_source") == DepthSource.ABSENT).all()
        assert all(Status.NO_3D in r.status and "impossible size" in r.reason for r in bodies[5:])


@pytest.mark.parametrize("kind", ["late_right", "lost_right"])
def test_stereo_uses_the_right_images_stamp(alter_sequence, run_sequence, kind):
    ((_, counts),) = run_sequence(alter_sequence(kind), ["stereo"])
    metrics = compute_metrics(counts)
    assert metrics["false_claims"] < 2
    assert metrics["wrists_within_5_cm"] > 80


@pytest.mark.parametrize(
    "case",
    [
        ("jacket_without_depth", "rendered/reach_table", ["depth"], 10),
        ("half_resolution_depth", "rendered/reach_table", ["depth"], 4),
        ("infant", "rendered/reach_table", MODES, 3),
        ("low_frame_rate", "rendered/jog_profile", ["stereo"], 12),
    ],
    ids=lambda case: case[0],
)
def test_3d_is_kept_with_consistent_covariances(alter_sequence, run_sequence, case):
    kind, sequence, modes, max_error_cm = case
    for _, counts in run_sequence(alter_sequence(kind, sequence), modes):
        metrics = compute_metrics(counts)
        assert metrics["coverage"] >= 90
        assert metrics["error_3d_cm"] < max_error_cm
        assert metrics["inside_95"] > 90
        assert metrics["extra_person"] == 0
