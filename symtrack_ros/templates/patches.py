"""Small patches of an image at the body's scale, so that the work does not grow with the resolution."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

NO_MAP = np.zeros((0, 0, 2), np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)
_index = np.uint64  # numba emits no wraparound check for an unsigned index


class LimbSites(NamedTuple):
    """N locations on limbs, as weights on the P points of a body."""

    weights: Array  # (N, 3, P) the site, and the two locations that its limb extends to
    radii: Array  # (N,) m

    def select_sites(self, indices: Array) -> "LimbSites":
        return LimbSites(self.weights.take(indices, axis=0), self.radii[indices])


@njit(cache=True, fastmath=True, error_model="numpy")
def extract_patches(image: Array, centers: Array, step: int, width: int, height: int, remap: Array) -> Array:
    """Return (N, 3, height, width) float32 patches around (N, 2) integer `centers`, with cells of `step` px.

    Unless `remap` is NO_MAP, the patches are those of `cv2.remap(image, remap)`. Borders are replicated.
    """
    out = np.empty((len(centers), 3, height, width), np.float32)
    for n in range(len(centers)):
        left, top = centers[n, 0] - width // 2 * step, centers[n, 1] - height // 2 * step
        if len(remap):
            _sample_remapped(image, left, top, step, remap, out[n])
        else:
            _sample_directly(image, left, top, step, out[n])
    return out


@njit(cache=True, fastmath=True, error_model="numpy")
def _sample_directly(image: Array, left: int, top: int, step: int, out: Array) -> None:
    """A cell of several pixels is the mean of four of them, which reduces aliasing and noise."""
    (rows, columns, _), (_, height, width) = image.shape, out.shape
    pixels, spacing, lefts, rights = (
        image.ravel(),
        step // 2,
        np.empty(width, _index),
        np.empty(width, _index),
    )
    for i in range(width):
        x = left + i * step - spacing // 2
        lefts[i], rights[i] = 3 * min(max(x, 0), columns - 1), 3 * min(max(x + spacing, 0), columns - 1)
    for j in range(height):
        y = top + j * step - spacing // 2
        for c in range(3):
            upper = _index(3 * min(max(y, 0), rows - 1) * columns + c)
            lower = _index(3 * min(max(y + spacing, 0), rows - 1) * columns + c)
            if spacing == 0:
                for i in range(width):
                    out[c, j, i] = pixels[upper + lefts[i]]
                continue
            for i in range(width):
                above = pixels[upper + lefts[i]] + pixels[upper + rights[i]]
                below = pixels[lower + lefts[i]] + pixels[lower + rights[i]]
                out[c, j, i] = np.float32(0.25) * np.float32(np.int32(above + below))


@njit(cache=True, fastmath=True, error_model="numpy")
def _sample_remapped(image: Array, left: int, top: int, step: int, remap: Array, out: Array) -> None:
    """Interpolate bilinearly at the source pixel that `remap` gives for each cell."""
    (rows, columns, _), (_, height, width) = image.shape, out.shape
    pixels = image.ravel()
    for j in range(height):
        y = _index(min(max(top + j * step, 0), rows - 1))
        for i in range(width):
            x = _index(min(max(left + i * step, 0), columns - 1))
            u = min(max(remap[y, x, 0], _ZERO), np.float32(columns - 1))
            v = min(max(remap[y, x, 1], _ZERO), np.float32(rows - 1))
            x0, y0 = min(int(u), columns - 2), min(int(v), rows - 2)
            dx, dy = u - np.float32(x0), v - np.float32(y0)
            for c in range(3):
                upper = 3 * (y0 * columns + x0) + c
                lower = upper + 3 * columns
                above = (_ONE - dx) * pixels[_index(upper)] + dx * pixels[_index(upper + 3)]
                below = (_ONE - dx) * pixels[_index(lower)] + dx * pixels[_index(lower + 3)]
                out[c, j, i] = above + dy * (below - above)


@njit(cache=True, fastmath=True, error_model="numpy")
def build_limb_masks(
    points: Array, sites: LimbSites, step: int, side: int, scale: float
) -> tuple[Array, Array]:
    """Return the (N, 2) integer centers of `sites`, and (N, side, side) weights that select each one's limb.

    `points` are (P, 2) px and `scale` is px/m. Each mask sums to 1, and is 0 in its outermost cells.
    """
    weights, radii = sites
    centers, masks = np.empty((len(radii), 2), np.int64), np.zeros((len(radii), side, side), np.float32)
    ends = np.empty((3, 2))
    for n in range(len(radii)):
        for d in range(2):
            for k in range(3):
                ends[k, d] = 0.0
                for p in range(len(points)):
                    ends[k, d] += weights[n, k, p] * points[p, d]
            centers[n, d] = np.floor(ends[0, d] + 0.5)
        radius = max(1.5, radii[n] * scale / step)
        for k in range(1, 3):
            _draw_limb((ends[k, 0] - ends[0, 0]) / step, (ends[k, 1] - ends[0, 1]) / step, radius, masks[n])
        cells, total = masks[n].ravel(), _ZERO
        for i in range(len(cells)):
            total += cells[i]
        for i in range(len(cells)):
            cells[i] /= total
    return centers, masks


@njit(cache=True, fastmath=True, error_model="numpy")
def _draw_limb(end_x: float, end_y: float, radius: float, mask: Array) -> None:
    """Raise `mask` along the segment from its center to the end, fading laterally and radially; in cells."""
    side, dx, dy = len(mask), np.float32(end_x), np.float32(end_y)
    lateral_falloff, radial_falloff = np.float32(1 / radius**2), np.float32(1 / (side // 2) ** 2)
    inverse_squared_length = np.float32(1 / (end_x * end_x + end_y * end_y + 1e-9))
    for j in range(1, side - 1):
        y = np.float32(j - side // 2)
        for i in range(1, side - 1):
            x = np.float32(i - side // 2)
            t = min(max((x * dx + y * dy) * inverse_squared_length, _ZERO), _ONE)
            squared_distance = (x - t * dx) * (x - t * dx) + (y - t * dy) * (y - t * dy)
            lateral = max(_ZERO, _ONE - squared_distance * lateral_falloff)
            weight = lateral * max(_ZERO, _ONE - (x * x + y * y) * radial_falloff)
            mask[_index(j), _index(i)] = max(mask[_index(j), _index(i)], weight)
