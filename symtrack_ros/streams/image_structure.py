"""Distinguishes an image of a scene from one of a covered or dazzled lens.

A scene has edges. A lens cap, a cloth or glare gives only smooth shading and noise, at any brightness.
"""

import cv2
import numpy as np
from numba import njit

from symtrack_ros.arrays import Array, to_readonly

GRID_SIZE = (32, 24)  # cells
OVERSAMPLING = 3  # of the finer grid, on which noise is estimated
MIN_EDGE_CELLS = 6
# Edge responses are in gray levels. A step gives half its height.
MIN_EDGE_RESPONSE = 1.8  # above the banding of compressed gradients
MAX_ARTIFACT_RESPONSE = 3.0  # of compression artifacts that cover the whole image
ARTIFACT_MARGIN = 3.5  # factor on the median response
NOISE_MARGIN = 5.5  # factor on the noise of the finer grid
CERTAIN_EDGE_RESPONSE = 15.0  # above that of any noise, and of the rim of a saturated region
SATURATED_LEVEL = 250
DARK_LEVEL = 32  # gray levels: an image without structure is called dark if its mean is below this
MIN_BRIGHTEST_LEVEL = 8  # gray levels: below this, quantization leaves too little for the appearance model
MIN_SAMPLED_RESPONSE = 4.0  # root mean square, for the fast path
MIN_SAMPLED_CORRELATION = 0.3
_FOURTH_DIFFERENCE = np.array([[1, -4, 6, -4, 1]], np.float32) / 6  # zero on shading up to a cubic
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32) / np.float32(np.sqrt(6))  # keeps white noise's variance
_NORMAL_MEDIAN_DEVIATION = 0.6745


def detect_obstruction(image: Array) -> str:
    """Return "dark", "overexposed" or "covered" if the BGR `image` shows no scene, else an empty string."""
    if _has_sampled_edges(to_readonly(image).ravel(), *image.shape[:2]):
        return ""
    fine_size = [OVERSAMPLING * side for side in GRID_SIZE]
    # Area averaging is fast only for an integer factor.
    gray = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), [4 * side for side in fine_size])
    fine = cv2.resize(gray.astype(np.float32), fine_size, interpolation=cv2.INTER_AREA)
    cells = cv2.resize(fine, GRID_SIZE, interpolation=cv2.INTER_AREA)
    if cells.max() >= MIN_BRIGHTEST_LEVEL and _count_edge_cells(cells, fine) >= MIN_EDGE_CELLS:
        return ""
    if cells.mean() < DARK_LEVEL:
        return "dark"
    return "overexposed" if cells.max() > SATURATED_LEVEL else "covered"


@njit(cache=True, fastmath=True)
def _has_sampled_edges(pixels: Array, height: int, width: int) -> bool:
    """The fast path: whether two sparse grids a few pixels apart share strong edges, which noise does not.

    `pixels` is the flat BGR image. An edge is the Laplacian of green on a grid.
    """
    step = max(1, width // GRID_SIZE[0])
    offset, count, energy, shared_energy = max(2, step // 6), 0, 0.0, 0.0
    right, down = 3 * step, 3 * step * width

    def compute_laplacian(i: int) -> float:
        return (
            pixels[i]
            - (0.0 + pixels[i - right] + pixels[i + right] + pixels[i - down] + pixels[i + down]) / 4
        )

    for y in range(step, height - offset - step, step):
        for x in range(step, width - offset - step, step):
            index = 3 * (y * width + x) + 1
            first, second = compute_laplacian(index), compute_laplacian(index + 3 * offset * (width + 1))
            count, energy, shared_energy = count + 1, energy + first * first, shared_energy + first * second
    return shared_energy > max(count * MIN_SAMPLED_RESPONSE**2, MIN_SAMPLED_CORRELATION * energy)


def _count_edge_cells(cells: Array, fine: Array) -> int:
    """Count the `cells` whose edge response exceeds what the noise in `fine` and compression can cause."""
    horizontal, vertical = (
        np.abs(cv2.filter2D(cells, -1, kernel)) for kernel in (_FOURTH_DIFFERENCE, _FOURTH_DIFFERENCE.T)
    )
    responses = np.maximum(horizontal, vertical)
    # Reflection at the border turns a gradient into an edge, so only the response along the border counts.
    responses[:, [0, 1, -2, -1]] = vertical[:, [0, 1, -2, -1]]
    responses[[0, 1, -2, -1]] = 0
    responses[[0, 1, -2, -1], 2:-2] = horizontal[[0, 1, -2, -1], 2:-2]
    residuals = np.abs(cv2.sepFilter2D(fine, -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE))
    threshold = max(
        MIN_EDGE_RESPONSE,
        min(ARTIFACT_MARGIN * float(np.median(responses)), MAX_ARTIFACT_RESPONSE),
        NOISE_MARGIN * float(np.median(residuals[::2, ::2])) / _NORMAL_MEDIAN_DEVIATION,
    )
    is_unsaturated = cv2.dilate(cells, np.ones((5, 5), np.uint8)) <= SATURATED_LEVEL
    return int(
        np.count_nonzero((responses > threshold) & is_unsaturated | (responses > CERTAIN_EDGE_RESPONSE))
    )
