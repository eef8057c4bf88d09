import numpy as np
import pytest

from symtrack_ros.errors import InputError
from symtrack_ros.frames import STAMP_LIMIT, Frame

IMAGE = np.zeros((32, 32, 3), np.uint8)


@pytest.mark.parametrize("stamp", [10**30, 1e30, -1e30, float("nan"), STAMP_LIMIT])
def test_a_stamp_must_fit_a_ros_header(stamp):
    assert Frame(STAMP_LIMIT - 1, IMAGE).stamp == STAMP_LIMIT - 1
    with pytest.raises(InputError, match="outside ROS's range"):
        Frame(stamp, IMAGE)
    with pytest.raises(InputError, match="outside ROS's range"):
        Frame(0, IMAGE, right=IMAGE, right_stamp=stamp)
