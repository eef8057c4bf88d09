"""Covered lenses against scenes that are dim or nearly blank."""

import cv2
import numpy as np
import pytest

from symtrack_ros.streams.image_structure import detect_obstruction

Y, X = np.mgrid[-1:1:480j, -1:1:640j].astype(np.float32)
COVERS = {  # gray levels, noise, expected result
    "lens cap": (3 + 0 * X, 3, "dark"),
    "raised black level": (16 + 0 * X, 1, "dark"),
    "amplified noise": (60 + 0 * X, 25, "covered"),
    "cloth": (110 + 0 * X, 2, "covered"),
    "gradient": (100 + 60 * X + 20 * Y, 2, "covered"),
    "vignetting": (160 / (1 + 0.6 * X**2 + 0.3 * Y**2) ** 2, 2, "covered"),
    "glare": (252 + 0 * X, 1, "overexposed"),
    "sun with a halo": (170 + 200 * np.exp(-((X - 0.3) ** 2 + Y**2) / 0.3), 2, "overexposed"),
}


def add_noise(levels, std):
    noise = np.random.default_rng(0).standard_normal((*levels.shape[:2], 3), np.float32)
    return (np.atleast_3d(levels) + std * noise).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", COVERS)
def test_a_covered_lens_is_detected_with_and_without_compression(name):
    levels, noise_std, expected = COVERS[name]
    image = add_noise(levels, noise_std)
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
    assert detect_obstruction(image) == detect_obstruction(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) == expected


@pytest.mark.parametrize(
    ("region", "contrast"),
    [(np.s_[:, 300:], 8), (np.s_[80:, 400:560], 12), (np.s_[430:], 25), (np.s_[200:240, 300:330], 40)],
    ids=["corner", "door", "skirting board", "switch"],
)
def test_a_blank_wall_with_structure_is_a_scene(region, contrast):
    levels = 170 + 20 * X
    levels[region] -= contrast
    assert not detect_obstruction(add_noise(levels, 3))


def test_a_silhouette_on_a_saturated_background_is_a_scene():
    levels = np.full((480, 640), 300.0)
    levels[200:320, 300:340] = 90
    assert not detect_obstruction(add_noise(levels, 2))


def test_photographs_are_scenes_even_when_dim(data):
    for path in sorted((data / "empty").glob("*.jpg"))[::8]:
        image = cv2.imread(str(path))
        assert not detect_obstruction(image) and not detect_obstruction(add_noise(0.1 * image, 1)), path.name
