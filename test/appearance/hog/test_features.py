import cv2
import numpy as np
import pytest

from symtrack_ros.appearance.hog.features import BIN_COUNT, CHANNEL_COUNT, PATCH_CELLS, compute_patches
from symtrack_ros.appearance.hog.grid import Grid
from symtrack_ros.geometry.regions import Region


def compute_cells(image, grid):
    """Return the (H, W, CHANNEL_COUNT) center cell of each patch."""
    patches = compute_patches(image, grid).reshape(grid.height, grid.width, -1, CHANNEL_COUNT)
    return patches[:, :, PATCH_CELLS**2 // 2]


@pytest.mark.parametrize("orientation", range(BIN_COUNT))
def test_stripes_vote_for_their_orientation(orientation):
    y, x = np.indices((100, 100))
    angle = orientation * np.pi / BIN_COUNT
    stripes = (128 + 60 * np.sin(0.5 * (x * np.cos(angle) + y * np.sin(angle)))).astype(np.uint8)
    cells = compute_cells(
        cv2.cvtColor(stripes, cv2.COLOR_GRAY2BGR), Grid.from_region(Region(50, 50, 32), 128)
    )
    assert (cells[..., :BIN_COUNT].argmax(axis=2) == orientation).all()


@pytest.mark.parametrize("size", [64, 128, 400])
@pytest.mark.parametrize(("tilt", "mirrored"), [(0, False), (0.7, False), (-2, True)])
def test_contrast_of_a_spot_is_centered_on_its_grid_cell(size, tilt, mirrored):
    grid = Grid.from_region(Region(200, 150, size / 2, tilt, mirrored), size)
    spot = grid.to_pixels(np.array([5.0, 10.0]))
    squares = ((np.indices((300, 400))[::-1].transpose(1, 2, 0) - spot) ** 2).sum(axis=2)
    image = cv2.cvtColor(
        (255 * np.exp(-2 * squares / grid.cell_size**2)).astype(np.uint8), cv2.COLOR_GRAY2BGR
    )
    contrast = compute_cells(image, grid)[..., -1]
    contrast -= contrast.min()
    centroid = (np.indices(contrast.shape)[::-1] * contrast).sum(axis=(1, 2)) / contrast.sum()
    assert centroid == pytest.approx([5, 10], abs=0.1)
    assert grid.to_cells(spot) == pytest.approx([5, 10])


def test_cells_outside_the_image_are_zero():
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    cells = compute_cells(image, Grid.from_region(Region(-0.5, 32, 32), 128))
    assert not cells[:, :4].any()
    assert cells[:, 4:].any(axis=2).all()
