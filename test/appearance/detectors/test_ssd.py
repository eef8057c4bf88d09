import math

import cv2
import numpy as np
import pytest

from symtrack_ros.appearance.detectors.ssd import (
    ANCHORS,
    CROP_PIXELS,
    PERSON_CLASS,
    decode_boxes,
    stretch_tile,
)
from symtrack_ros.geometry.regions import Region, apply_affine

ANCHOR_COUNT = 1917
THRESHOLD = 0.2
TO_IMAGE = np.array([[640.0, 0, 0], [0, 480, 0]])


def build_outputs(*detections):
    """Encode detections of (anchor index, score, (x, y, width, height) in sides)."""
    boxes, logits = np.zeros((ANCHOR_COUNT, 4), np.float32), np.full((ANCHOR_COUNT, 24), 5, np.float32)
    logits[:, PERSON_CLASS] = -20
    for index, score, (x, y, width, height) in detections:
        anchor_x, anchor_y, anchor_width, anchor_height = ANCHORS[index]
        boxes[index, :2] = 10 * (y - anchor_y) / anchor_height, 10 * (x - anchor_x) / anchor_width
        boxes[index, 2:] = 5 * math.log(height / anchor_height), 5 * math.log(width / anchor_width)
        logits[index, PERSON_CLASS] = math.log(score / (1 - score))
    return [boxes, logits]


def test_anchors_follow_the_options_of_mediapipes_object_detection_graph():
    """It has scales from 0.2 to 0.95, five aspect ratios, and three boxes in the lowest layer."""
    scales, expected = [*np.linspace(0.2, 0.95, 6), 1], []
    for layer, stride in enumerate((16, 32, 64, 128, 256, 512)):
        count, scale = math.ceil(300 / stride), scales[layer]
        shapes = [(0.1, 1), (scale, 2), (scale, 0.5)]
        if layer:
            shapes = [(scale, ratio) for ratio in (1, 2, 0.5, 3, 0.3333)]
            shapes.append((math.sqrt(scale * scales[layer + 1]), 1))
        for row, column, index in np.ndindex(count, count, len(shapes)):
            size, root = shapes[index][0], math.sqrt(shapes[index][1])
            expected.append(((column + 0.5) / count, (row + 0.5) / count, size * root, size / root))
    assert len(expected) == ANCHOR_COUNT
    np.testing.assert_allclose(ANCHORS, expected, atol=1e-4)


@pytest.mark.parametrize("anchor_index", [0, 1000, 1700, ANCHOR_COUNT - 1])
def test_a_box_is_decoded_and_clipped_to_the_tile(anchor_index):
    ((box, score),) = decode_boxes(
        build_outputs((anchor_index, 0.6, (0.25, 0.8, 0.1, 0.6))), TO_IMAGE, THRESHOLD
    )
    np.testing.assert_allclose(box, [[128, 240], [192, 480]], atol=0.01)
    assert score == pytest.approx(0.6)


def test_duplicates_and_low_scores_are_removed_and_the_rest_is_sorted_by_score():
    outputs = build_outputs(
        (10, 0.5, (0.3, 0.5, 0.2, 0.6)),
        (20, 0.4, (0.33, 0.5, 0.2, 0.6)),  # a duplicate
        (30, 0.7, (0.42, 0.5, 0.2, 0.6)),  # a neighbor
        (40, 0.1, (0.8, 0.5, 0.2, 0.6)),
    )
    assert [score for _, score in decode_boxes(outputs, TO_IMAGE, THRESHOLD)] == pytest.approx([0.7, 0.5])
    assert decode_boxes(outputs, TO_IMAGE, 0.8) == []


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("tile", [(319.5, 239.5, 640), (150, 400, 360), (200, 330, 200)])
def test_a_point_of_the_stretched_tile_maps_back_to_its_position_in_the_image(tile, quarter_turns):
    image = cv2.circle(np.zeros((480, 640, 3), np.uint8), (170, 360), 8, (255, 255, 255), -1)
    square, upright, to_image = stretch_tile(image, Region(*tile, quarter_turns * math.pi / 2))
    moments = cv2.moments(upright.crop_image(square, CROP_PIXELS)[..., 0])
    center = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) / CROP_PIXELS
    np.testing.assert_allclose(apply_affine(to_image, center), (170, 360), atol=0.2)
