import cv2
import numpy as np
import pytest

from symtrack_ros.arrays import to_readonly
from symtrack_ros.templates.limb_search import find_limb

SCALE = 200.0  # px/m


def draw_arm(shoulder, angles):
    """Return an image of a sleeve and a bare forearm on a textured wall, and the (3, 2) joints."""
    wall = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    image = cv2.resize(wall, (400, 400))
    joints = np.cumsum([shoulder, *(52 * np.column_stack([np.cos(angles), np.sin(angles)]))], axis=0)
    start, elbow, fingers = np.rint([*joints[:2], 1.4 * joints[2] - 0.4 * joints[1]]).astype(int).tolist()
    cv2.line(image, start, elbow, (200, 30, 30), 18)
    cv2.line(image, elbow, fingers, (60, 120, 230), 14)
    return to_readonly(image), joints


@pytest.mark.parametrize("seed", range(5))
def test_a_limb_is_found_after_a_large_rotation(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi) + np.array([0, 0.8])
    before, joints = draw_arm((180, 200), angles)
    after, expected = draw_arm((220, 190), angles + rng.choice([-1, 1]) * np.array([0.5, 0.9]))
    predicted = joints + (expected[0] - joints[0])
    assert np.linalg.norm(predicted - expected, axis=1).max() > 0.25 * SCALE
    found = find_limb((before, after), joints, predicted, SCALE, 0.16)
    assert np.linalg.norm(found - expected, axis=1).max() < 0.06 * SCALE
