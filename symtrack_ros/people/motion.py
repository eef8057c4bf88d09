"""Motion detection by frame differencing, compensated for camera motion."""

import cv2
import numpy as np

from symtrack_ros.arrays import Array

CELL_COUNT = 160  # along the longer side of the image
GRID_STRIDE = 12  # cells between the points that measure the camera motion
NOISE_THRESHOLD = 6  # gray levels
MIN_AREA = 12  # cells


def detect_moving_boxes(earlier: Array, later: Array, ignored_boxes: list[Array]) -> list[Array]:
    """The boxes of motion between two BGR images outside `ignored_boxes`, largest change first.

    Boxes are (2, 2) corners in px of `later`.
    """
    cell_size = max(later.shape[:2]) / CELL_COUNT
    shape = [max(GRID_STRIDE, round(side / cell_size)) for side in later.shape[1::-1]]
    current = _downsample_image(later, shape)
    previous, is_ignored = (
        _downsample_image(earlier, shape),
        rasterize_boxes(ignored_boxes, cell_size, current.shape),
    )
    if np.count_nonzero(cv2.absdiff(previous, current)[~is_ignored] > NOISE_THRESHOLD) < MIN_AREA:
        return []
    previous = _align_image(previous, current)
    edges = cv2.morphologyEx(current, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    change = cv2.subtract(cv2.absdiff(previous, current), edges // 6)  # any misalignment changes edges
    change[is_ignored] = 0
    changed = (change > NOISE_THRESHOLD).astype(np.uint8)
    mask = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((11, 7), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    energy = np.bincount(np.asarray(labels, np.intp).ravel(), change.ravel())[1:]
    return [
        np.array([[x, y], [x + width, y + height]]) * cell_size
        for x, y, width, height, area in stats[1:][np.argsort(-energy, kind="stable")]
        if area >= MIN_AREA
    ]


def rasterize_boxes(boxes: list[Array], cell_size: float, shape: tuple[int, ...]) -> Array:
    """The (rows, columns) mask of the cells of `cell_size` px that the (2, 2) px `boxes` overlap."""
    mask = np.zeros(shape, np.bool_)
    for box in boxes:
        (left, top), (right, bottom) = np.maximum(box / cell_size, 0).astype(int)
        mask[top : bottom + 1, left : right + 1] = True
    return mask


def _downsample_image(image: Array, shape: list[int]) -> Array:
    """Grayscale at `shape` (width, height), low-pass filtered: aliased texture flickers in a camera pan."""
    oversampling = min(2, max(1, image.shape[1] // shape[0]))
    gray = cv2.cvtColor(cv2.resize(image, [oversampling * side for side in shape]), cv2.COLOR_BGR2GRAY)
    return cv2.blur(cv2.resize(gray, shape, interpolation=cv2.INTER_AREA), (3, 3))


def _align_image(source: Array, target: Array) -> Array:
    """Warp `source` onto `target` by the dominant similarity transform, if one can be estimated."""
    (height, width), start = target.shape, GRID_STRIDE // 2
    grid = np.mgrid[start:width:GRID_STRIDE, start:height:GRID_STRIDE].reshape(2, -1).T.astype(np.float32)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        source, target, grid, grid.copy(), winSize=(11, 11), maxLevel=2
    )
    tracked = status.ravel() > 0
    if tracked.sum() < 4:
        return source
    affine, _ = cv2.estimateAffinePartial2D(grid[tracked], moved[tracked], ransacReprojThreshold=0.3)
    if affine is None:
        return source
    return cv2.warpAffine(source, affine, (width, height), target.copy(), borderMode=cv2.BORDER_TRANSPARENT)
