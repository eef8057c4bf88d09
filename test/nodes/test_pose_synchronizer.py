import numpy as np
import pytest

from symtrack_ros.frames import Frame
from symtrack_ros.geometry.transform_buffer import StampedTransform
from symtrack_ros.io.frame_locator import FrameLocator, RobotFrames
from symtrack_ros.nodes.pose_synchronizer import AssembledFrame, PoseSynchronizer

MILLISECOND = 1_000_000  # ns
MAX_WAIT = 0.1  # s
FRAME_TIMES = range(1005, 3000, 30)  # ms


def build_transform(time):
    """The camera accelerates, so that extrapolation gives another position than interpolation."""
    translation = np.array([(time / 1000) ** 2, 0, 0])
    return StampedTransform(time * MILLISECOND, "odom", "camera", translation, np.array([0, 0, 0, 1.0]))


def run_synchronizer(tf_times, tf_delay=0, is_static=False):
    """Return (delay in ms, assembled frame) by frame time. All times are in ms."""
    locator = FrameLocator(RobotFrames("odom"))
    synchronizer, results = PoseSynchronizer(locator), {}
    for now in range(3200):
        if now - tf_delay in tf_times:
            locator.transforms.add_transforms([build_transform(now - tf_delay)], is_static)
        if now in FRAME_TIMES:
            frame = Frame(now * MILLISECOND, np.zeros((32, 32, 3), np.uint8), "camera")
            synchronizer.add_frame(AssembledFrame(frame), now / 1000)
        if assembled := synchronizer.pop_ready(now / 1000, MAX_WAIT):
            time = assembled.frame.stamp // MILLISECOND
            results[time] = now - time, assembled
    return results


@pytest.mark.parametrize(("tf_delay", "expected_delay"), [(-10, 0), (0, 5), (80, 85)])
def test_a_frame_waits_only_until_tf_covers_its_stamp(tf_delay, expected_delay):
    results = run_synchronizer(range(0, 3200, 10), tf_delay)
    assert list(results) == list(FRAME_TIMES)
    for time, (delay, assembled) in results.items():
        assert delay == expected_delay
        assert assembled.frame.pose[0, 3] == pytest.approx((time / 1000) ** 2, abs=3e-5)


def test_static_transforms_need_no_wait():
    results = run_synchronizer([0], is_static=True)
    assert [(delay, assembled.pose_faults) for delay, assembled in results.values()] == len(FRAME_TIMES) * [
        (0, [])
    ]


@pytest.mark.parametrize(
    ("tf_times", "tf_delay", "expected_fault"),
    [
        ((), 0, "does not connect"),
        (range(0, 500, 10), 0, "ends before"),
        (range(0, 3200, 10), 300, "ends before"),
    ],
    ids=["absent", "stopped", "late"],
)
def test_missing_tf_delays_one_frame_and_is_reported(tf_times, tf_delay, expected_fault):
    results = run_synchronizer(tf_times, tf_delay)
    assert [results[time][0] for time in FRAME_TIMES[4:]] == len(FRAME_TIMES[4:]) * [0]
    assert all(
        expected_fault in item.pose_faults[0] and item.frame.pose is None for _, item in results.values()
    )


def test_frames_wait_again_when_tf_returns():
    delay, assembled = run_synchronizer(range(2000, 3200, 10), 20)[FRAME_TIMES[-1]]
    assert (delay, assembled.pose_faults) == (25, [])
