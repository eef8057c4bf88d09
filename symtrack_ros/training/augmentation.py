"""Random views of labeled people, and of negative images, which contain no people."""

from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.appearance.hog.features import CELL_PIXELS, compute_patches
from symtrack_ros.appearance.hog.grid import BODY_CELLS, REGION_SCALE, Grid
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region
from symtrack_ros.skeleton import BODY26
from symtrack_ros.training.examples import PositiveExample, read_image

TILT_STD = 0.2  # rad
LOG_SCALE_STD = 0.07
RESOLUTION_RANGE = 60, 180  # px per body length, to which a person is downsampled
CONTEXT_CELLS = 5  # around a person, in which incorrect poses are mined
NEGATIVE_SIZE_RANGE = 0.3, 0.9  # the body length in a negative image, as a fraction of its shorter side
NEGATIVE_VIEW_CELLS = 56  # the side of a view of a negative image


def sample_grid(example: PositiveExample, random: np.random.Generator) -> tuple[Grid, Array]:
    """Return a randomly shifted, tilted, scaled and mirrored grid, and the parts' (P, 2) cells in it."""
    xy, size = example.xy, example.size
    x, y = xy.mean(axis=0) + random.random(2) * size / BODY_CELLS
    region = Region(x, y, 4 * REGION_SCALE * size, random.normal(0, TILT_STD), random.random() < 0.5)
    grid = Grid.from_region(region, size * random.lognormal(0, LOG_SCALE_STD)).crop_to_points(
        xy, CONTEXT_CELLS
    )
    return grid, grid.to_cells(xy[BODY26.twins] if region.mirrored else xy)


def sample_positive_view(example: PositiveExample, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the (H, W, FEATURE_COUNT) patches of a random grid, and the parts' (P, 2) cells in it.

    The image is often blurred to a distant person's resolution. Otherwise blur would predict a negative.
    """
    grid, cells = sample_grid(example, random)
    image, scale = read_image(example.image_path), random.uniform(*RESOLUTION_RANGE) / example.size
    if scale < 1 and scale * example.size <= BODY_CELLS * CELL_PIXELS:
        downsampled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        image = cv2.resize(downsampled, image.shape[1::-1])
    return compute_patches(image, grid), cells


def sample_negative_view(image_path: Path, random: np.random.Generator) -> Array:
    """Return the (H, W, FEATURE_COUNT) patches of a random crop at a random scale."""
    image = read_image(image_path)
    image_size = np.array(image.shape[1::-1])
    size = image_size.min() * np.exp(random.uniform(*np.log(NEGATIVE_SIZE_RANGE)))
    side = size * NEGATIVE_VIEW_CELLS / BODY_CELLS
    x, y = image_size / 2 + random.uniform(-0.5, 0.5, 2) * np.maximum(image_size - side, 0)
    grid = Grid.from_region(Region(x, y, side, 0, random.random() < 0.5), size)
    return compute_patches(image, grid.crop_to_points(np.array([[0, 0], image_size]), 2))
