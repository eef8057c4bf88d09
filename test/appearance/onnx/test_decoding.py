"""Encodes keypoints as MMPose's codecs define their targets, and expects the decoder to return them."""

from pathlib import Path

import numpy as np
import pytest

from symtrack_ros.appearance.onnx.decoding import select_decoder
from symtrack_ros.inference.onnx_file import OnnxFile

SIZE = np.array([192, 256])
FILE = OnnxFile("pose_model", Path("pose.onnx"), (1, 3, 256, 192), (), (), 3)


def encode_vectors(positions, length, sigma):
    return np.float32(np.exp(-((np.arange(length) - positions[:, None]) ** 2) / (2 * sigma**2)))


def decode_outputs(outputs, codec="msra"):
    return select_decoder(FILE, outputs, codec)(outputs)


@pytest.mark.parametrize("keypoint_count", [17, 133])
@pytest.mark.parametrize(("codec", "strides"), [("msra", (4, 4)), ("udp", (191 / 47, 255 / 63))])
def test_heat_maps_give_their_keypoints(codec, strides, keypoint_count):
    xy = np.random.default_rng(0).uniform(0.05, 0.95, (keypoint_count, 2)) * SIZE
    x, y = (xy / strides).T
    peaks = decode_outputs([encode_vectors(y, 64, 2)[:, :, None] * encode_vectors(x, 48, 2)[:, None]], codec)
    np.testing.assert_allclose(peaks[:, 0, :2], xy[:17], atol=0.1)
    assert peaks[:, 0, 2].min() > 0.93 and not peaks[:, 1:, 2].any()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("split_ratio", [2, 3])
def test_simcc_vectors_give_their_keypoints_with_the_lower_maximum(split_ratio, order):
    xy = np.random.default_rng(1).uniform(0.05, 0.95, (17, 2)) * SIZE
    x, y = (encode_vectors(split_ratio * xy[:, axis], split_ratio * SIZE[axis], 5) for axis in range(2))
    peaks = decode_outputs([0.9 * x, 0.6 * y][::order])
    np.testing.assert_allclose(peaks[:, 0, :2], xy, atol=0.05)
    np.testing.assert_allclose(peaks[:, 0, 2], 0.6, atol=0.01)
    assert not peaks[:, 1:, 2].any()


@pytest.mark.parametrize("second", [(130, 200), (130, 90), (50, 200)], ids=["apart", "same y", "same x"])
def test_simcc_pairs_a_second_location(second):
    points = 2 * np.array([(50, 90), second])
    vectors = [
        np.tile(
            (encode_vectors(points[:, axis], 2 * SIZE[axis], 5) * np.float32([[0.8], [0.5]])).max(0), (17, 1)
        )
        for axis in range(2)
    ]
    peaks = decode_outputs(vectors)[0]
    np.testing.assert_allclose(peaks[:2], [(50, 90, 0.8), (*second, 0.5)], atol=0.01)
    assert peaks[2, 2] < 0.01


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_outputs_without_a_peak_give_finite_values(value):
    for shapes in ([(17, 64, 48)], [(17, 384), (17, 512)]):
        peaks = decode_outputs([np.full(shape, value, np.float32) for shape in shapes])
        assert np.isfinite(peaks).all() and not peaks[..., 2].any()
