import numpy as np
import pytest

from symtrack_ros.evaluation.gaps import compute_frame_times

STAMPS_AND_TIMES = {
    "uneven": ([100, 100.1, 100.4], [0, 0.1, 0.4]),
    "repeated": ([100, 100.1, 100.1, 100.3], [0, 0.1, 0.1, 0.3]),
    "out of order": ([100, 100.2, 100.1, 100.3], [0, 0.2, 0.2, 0.3]),
    "one zero": ([100, 100.1, 0, 100.3], [0, 0.1, 0.1, 0.3]),
    "backward jump": ([100, 100.1, 5, 5.1, 5.2], [0, 0.1, 0.1, 0.1, 0.2]),
    "forward jump": ([100, 100.1, 900, 900.1, 900.2], [0, 0.1, 0.1, 0.1, 0.2]),
    "all zero": ([0, 0, 0], [0, 1 / 30, 2 / 30]),
    "empty": ([], []),
}


@pytest.mark.parametrize(("seconds", "expected"), STAMPS_AND_TIMES.values(), ids=STAMPS_AND_TIMES)
def test_frame_times_advance_only_with_valid_stamps(seconds, expected):
    stamps = np.rint(np.array(seconds) * 1e9).astype(np.int64)
    assert compute_frame_times(stamps).tolist() == pytest.approx(expected)
