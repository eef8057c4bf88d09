import numpy as np
import pytest

from symtrack_ros.geometry.regions import Region, apply_affine


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_crop_pixel_maps_back_to_its_image_position(mirrored):
    image = np.zeros((200, 300), np.uint8)
    image[68:73, 168:173] = 255
    region = Region(150, 90, 120, tilt=0.7, mirrored=mirrored)
    crop = region.crop_image(image, 128)
    y, x = (np.mgrid[:128, :128] * crop).sum(axis=(1, 2)) / crop.sum()
    assert apply_affine(region.compute_crop_to_image(128), np.array([x, y])) == pytest.approx(
        (170, 70), abs=0.1
    )
    assert y < 40  # the region is rotated towards the point, which is then near its top
