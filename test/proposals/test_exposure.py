import numpy as np
import pytest

from symtrack_ros.frames import Frame
from symtrack_ros.proposals.exposure import ExposureNormalizer


def build_ramp(gain, height=240):
    return np.rint(gain * np.linspace(0, 255, height * 4 // 3))[None, :, None].repeat(height, 0).repeat(3, 2)


def normalize_image(normalizer, image):
    return normalizer.normalize_frame(Frame(0, image.clip(0, 255).astype(np.uint8))).image.astype(float)


def test_a_well_exposed_frame_is_returned_unchanged():
    frame = Frame(0, build_ramp(0.6).astype(np.uint8))
    assert ExposureNormalizer().normalize_frame(frame) is frame


@pytest.mark.parametrize("height", [240, 1080])
def test_a_dim_image_is_amplified_more_than_its_noise(height):
    noisy = np.rint(np.random.default_rng(0).normal(build_ramp(0.1, height), 1))
    result = normalize_image(ExposureNormalizer(), noisy)
    gain = result.mean() / noisy.mean()
    assert 8 < gain < 10
    assert result.std(axis=0).mean() < 0.6 * gain


def test_the_gain_ignores_small_changes_and_follows_large_ones():
    normalizer = ExposureNormalizer()
    first, similar, bright = (normalize_image(normalizer, build_ramp(gain)).mean() for gain in (0.3, 0.27, 1))
    assert similar == pytest.approx(0.9 * first, rel=0.01)
    assert bright == pytest.approx(127.5, abs=0.1)
