"""Nobody is doubled at a low frame rate, or across a gap in the stamps."""

from dataclasses import replace
from itertools import islice

import pytest

from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline


@pytest.fixture(scope="module")
def count_people():
    """A function of frames; it returns the sets of list lengths in skeletons and in upper bodies."""
    pipeline = Pipeline()

    def run_pipeline(frames):
        pipeline.reset()
        records = list(pipeline.run(frames))
        return (
            {len(record.skeletons.people) for record in records},
            {len(record.upper_bodies.people) for record in records},
        )

    return run_pipeline


@pytest.mark.parametrize(
    ("name", "start", "step", "person_count"),
    [("jog_profile", 0, 6, 1), ("jog_profile", 1, 12, 1), ("jog_profile", 2, 15, 1), ("two_cross", 0, 6, 2)],
)
def test_nobody_is_doubled_at_5_hz(count_people, data, name, start, step, person_count):
    """A `step` above 6 speeds up the motion."""
    frames = islice(Source(data / "rendered" / name / "left.mp4").open().frames, start, None, step)
    counts = count_people(replace(frame, stamp=i * NANOSECONDS // 5) for i, frame in enumerate(frames))
    assert max(counts[0]) == max(counts[1]) == person_count


def test_nobody_is_doubled_across_a_gap_of_10_s(count_people, data):
    frames = list(islice(Source(data / "rendered/walk_profile/left.mp4").open().frames, 20))
    frames[10:] = [replace(frame, stamp=frame.stamp + 10 * NANOSECONDS) for frame in frames[10:]]
    assert count_people(frames) == ({1}, {0, 1})
