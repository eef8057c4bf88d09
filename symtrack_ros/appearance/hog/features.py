"""Histograms of oriented gradients after Felzenszwalb et al., with fewer channels for speed."""

import math

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from symtrack_ros.appearance.hog.grid import Grid
from symtrack_ros.arrays import Array

CELL_PIXELS = 4  # the side of a cell in the crop
PATCH_CELLS = 5  # the side of a part
BIN_COUNT = 9  # unsigned orientations
CHANNEL_COUNT = BIN_COUNT + 3  # the bins, the gradient's polarity in x and y, and the contrast
FEATURE_COUNT = PATCH_CELLS * PATCH_CELLS * CHANNEL_COUNT
BORDER_CELLS = PATCH_CELLS // 2 + 1  # around a grid, for its patches and their normalization
MAX_BIN_VALUE = 0.2  # in a normalized block
NOISE_ENERGY = 400.0  # squared gray levels added to each block, so that noise is not amplified
MEAN_BIN_VALUE, MEAN_CONTRAST = 0.2, 0.5  # subtracted, so that the zero cells outside the image are neutral
MAX_SUPERSAMPLING = 4  # samples along each side of a crop pixel


def compute_patches(image: Array, grid: Grid) -> Array:
    """Return (H, W, FEATURE_COUNT) the features of a part centered on each cell of `grid`."""
    magnitude, angle = cv2.cartToPolar(*_compute_gradient(_crop_grid(image, grid)))
    cells = _normalize_histograms(_compute_histograms(magnitude, angle))
    _clear_outside_cells(cells, grid.cell_to_image, *image.shape[1::-1])
    windows = sliding_window_view(cells, (PATCH_CELLS, PATCH_CELLS, CHANNEL_COUNT))
    return windows.reshape(grid.height, grid.width, FEATURE_COUNT)


def _crop_grid(image: Array, grid: Grid) -> Array:
    """Resample `grid` and its border. Supersampling keeps fine texture from aliasing into edges."""
    supersampling = min(max(round(grid.cell_size / CELL_PIXELS), 1), MAX_SUPERSAMPLING)
    step = 1 / (CELL_PIXELS * supersampling)  # cells
    origin = grid.to_pixels(np.full(2, step / 2 - 0.5 - BORDER_CELLS))
    width, height = ((cells + 2 * BORDER_CELLS) * CELL_PIXELS for cells in (grid.width, grid.height))
    crop = cv2.warpAffine(
        image,
        np.column_stack([grid.cell_to_image[:, :2] * step, origin]),
        (width * supersampling, height * supersampling),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)


@njit(cache=True, fastmath=True)
def _compute_gradient(crop: Array) -> tuple[Array, Array]:
    """Return the (H, W) x and y gradients, each pixel's from the color channel with the largest magnitude."""
    height, width, color_count = crop.shape
    gradient_x, gradient_y = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            best_dx = best_dy = max_energy = 0
            for color in range(color_count):
                dx = int(np.int64(crop[y, x + 1, color]) - np.int64(crop[y, x - 1, color]))
                dy = int(np.int64(crop[y + 1, x, color]) - np.int64(crop[y - 1, x, color]))
                energy = dx * dx + dy * dy
                best_dx, best_dy = (dx, dy) if energy > max_energy else (best_dx, best_dy)
                max_energy = max(max_energy, energy)
            gradient_x[y, x], gradient_y[y, x] = best_dx, best_dy
    return gradient_x, gradient_y


@njit(cache=True, fastmath=True)
def _compute_histograms(magnitude: Array, angle: Array) -> Array:
    """Return (rows, columns, 2 * BIN_COUNT) signed histograms. A pixel votes for two bins of four cells."""
    row_count, column_count = magnitude.shape[0] // CELL_PIXELS, magnitude.shape[1] // CELL_PIXELS
    votes = np.zeros((row_count + 2, column_count + 2, 2 * BIN_COUNT + 2), np.float32)
    for y in range(row_count * CELL_PIXELS):
        shifted_y = y + CELL_PIXELS // 2
        row, y_weight = shifted_y // CELL_PIXELS, (shifted_y % CELL_PIXELS + 0.5) / CELL_PIXELS
        for x in range(column_count * CELL_PIXELS):
            shifted_x = x + CELL_PIXELS // 2
            column, x_weight = shifted_x // CELL_PIXELS, (shifted_x % CELL_PIXELS + 0.5) / CELL_PIXELS
            bin_position = angle[y, x] * (BIN_COUNT / math.pi)
            lower_bin = int(bin_position)
            upper_vote = magnitude[y, x] * (bin_position - lower_bin)
            for i in range(2):
                for j in range(2):
                    weight = (y_weight if i else 1 - y_weight) * (x_weight if j else 1 - x_weight)
                    votes[row + i, column + j, lower_bin] += weight * (magnitude[y, x] - upper_vote)
                    votes[row + i, column + j, lower_bin + 1] += weight * upper_vote
    for row in range(row_count + 2):
        for column in range(column_count + 2):
            for wrapped_bin in range(2):
                votes[row, column, wrapped_bin] += votes[row, column, 2 * BIN_COUNT + wrapped_bin]
    return votes[1:-1, 1:-1, : 2 * BIN_COUNT]


@njit(cache=True, fastmath=True)
def _normalize_histograms(votes: Array) -> Array:
    """Return (rows - 2, columns - 2, CHANNEL_COUNT) cells, each normalized by its four 2x2 blocks."""
    row_count, column_count, _ = votes.shape
    block_energy = np.full((row_count + 1, column_count + 1), NOISE_ENERGY)
    for y in range(row_count):
        for x in range(column_count):
            energy = 0.0
            for b in range(BIN_COUNT):
                energy += (votes[y, x, b] + votes[y, x, b + BIN_COUNT]) ** 2
            for corner in range(4):
                block_energy[y + corner // 2, x + corner % 2] += energy
    cells, gains = np.empty((row_count - 2, column_count - 2, CHANNEL_COUNT), np.float32), np.empty(4)
    angles = np.arange(BIN_COUNT) * (math.pi / BIN_COUNT)
    cos, sin = np.cos(angles), np.sin(angles)
    for y in range(1, row_count - 1):
        for x in range(1, column_count - 1):
            for corner in range(4):
                gains[corner] = 1 / math.sqrt(block_energy[y + corner // 2, x + corner % 2])
            cell, polarity_x, polarity_y, total = cells[y - 1, x - 1], 0.0, 0.0, 0.0
            for b in range(BIN_COUNT):
                rising, falling, unsigned, signed = votes[y, x, b], votes[y, x, b + BIN_COUNT], 0.0, 0.0
                for gain in gains:
                    unsigned += min((rising + falling) * gain, MAX_BIN_VALUE) / 2
                    signed += (min(rising * gain, MAX_BIN_VALUE) - min(falling * gain, MAX_BIN_VALUE)) / 6
                cell[b] = unsigned - MEAN_BIN_VALUE
                polarity_x += signed * cos[b]
                polarity_y += signed * sin[b]
                total = total + rising + falling
            cell[BIN_COUNT], cell[BIN_COUNT + 1] = polarity_x, polarity_y
            cell[BIN_COUNT + 2] = math.log(1 + total / CELL_PIXELS**2) / 6 - MEAN_CONTRAST
    return cells


@njit(cache=True)
def _clear_outside_cells(cells: Array, cell_to_image: Array, image_width: int, image_height: int) -> None:
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            u, v = column - PATCH_CELLS // 2, row - PATCH_CELLS // 2
            x = cell_to_image[0, 0] * u + cell_to_image[0, 1] * v + cell_to_image[0, 2]
            y = cell_to_image[1, 0] * u + cell_to_image[1, 1] * v + cell_to_image[1, 2]
            if not (-0.5 <= x <= image_width - 0.5 and -0.5 <= y <= image_height - 0.5):
                for channel in range(CHANNEL_COUNT):
                    cells[row, column, channel] = 0
