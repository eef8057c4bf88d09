import numpy as np
import pytest
from builders import generate_images

from symtrack_ros.io.images.bit_depth import DARK_FRAME_LIMIT, BitDepthScaler
from symtrack_ros.io.sources import Source
from symtrack_ros.streams.image_structure import detect_obstruction

SCENE = generate_images(1)[0].astype(np.uint16)


def test_gain_does_not_follow_the_brightness_of_the_scene():
    scaler = BitDepthScaler()
    peaks = [scaler.scale_image(SCENE * gain).max() for gain in (16, 2, 16, 1, 4)]
    assert peaks == [255, 32, 255, 16, 64]


def test_gain_recovers_from_a_corrupt_image():
    scaler = BitDepthScaler()
    scaler.scale_image(SCENE * 257)
    peaks = [scaler.scale_image(SCENE * 4).max() for _ in range(DARK_FRAME_LIMIT + 2)]
    assert peaks == [4] * DARK_FRAME_LIMIT + [255] * 2


@pytest.mark.parametrize(("black_level", "noise"), [(0, 2), (64, 3), (256, 12), (800, 50), (4096, 200)])
def test_lens_that_is_covered_from_the_start_is_obstructed(black_level, noise):
    pixels = np.random.default_rng(0).normal(black_level, noise, (480, 640, 1)).clip(0).astype(np.uint16)
    assert detect_obstruction(BitDepthScaler().scale_image(pixels.repeat(3, axis=2)))


def test_bag_with_10_significant_bits_uses_the_full_range(data):
    frames = list(Source(data.parent / "cases/bags/mono16_10_bits").open().frames)
    assert len(frames) == 12 and all(frame.image.max() > 250 for frame in frames)
