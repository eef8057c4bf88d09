"""Template matching by the sum of squared differences (SSD), across time or across a stereo pair."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

LIGHTING_FRACTION = 0.8  # of a difference in mean brightness, which is attributed to lighting
_ZERO, _HALF = np.float32(0), np.float32(0.5)
_index = np.uint64  # numba emits no wraparound check for an unsigned index, so its loop can be vectorized


class MatchOptions(NamedTuple):
    image_noise: float  # grey levels
    sharpness: float  # a position with twice the least cost is exp(-sharpness) times as likely
    row_offsets: Array  # (N,) cells below its single row at which a one-dimensional search runs, else 0


class TemplateMatches(NamedTuple):
    shifts: Array  # (N, 2) cells from the center of each window to its template's match
    covariances: Array  # (N, 2, 2) cells², given that the match is correct
    confidences: Array  # (N,) the fraction of the search's probability mass at the match
    residuals: Array  # (N,) the remaining squared difference over the template's squared gradient
    cost_ratios: Array  # (N,) the cost of the match over the mean cost of the search


def match_templates(
    templates: Array, masks: Array, windows: Array, penalties: Array, options: MatchOptions
) -> TemplateMatches:
    """Find (N, 3, s, s) templates with (N, s, s) masks in (N, 3, h, w) windows, to a fraction of a cell.

    `penalties` are the negative log priors of the (N, h - s - 1, w - s - 1) positions: all but the outermost.
    """
    return TemplateMatches(*_match_templates(templates, masks, windows, penalties, options))


@njit(cache=True, fastmath=True, error_model="numpy")
def _match_templates(
    templates: Array, masks: Array, windows: Array, penalties: Array, options: MatchOptions
) -> tuple[Array, ...]:
    count, rows, columns = penalties.shape
    noise_floor = 3 * options.image_noise**2
    shifts, covariances = np.empty((count, 2)), np.empty((count, 2, 2))
    confidences, residuals, cost_ratios = np.empty(count), np.empty(count), np.empty(count)
    for n in range(count):
        costs = compute_costs(templates[n], masks[n], windows[n])
        x, y, confidences[n], cost_ratios[n] = _find_best(costs, penalties[n], noise_floor, options.sharpness)
        start = x, y, options.row_offsets[n]
        u, v, residuals[n] = _refine_match(
            templates[n], masks[n], windows[n], start, noise_floor, covariances[n]
        )
        shifts[n, 0], shifts[n, 1] = x + u - columns // 2, y + v - rows // 2
    return shifts, covariances, confidences, residuals, cost_ratios


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_costs(template: Array, mask: Array, window: Array) -> Array:
    """Return the weighted SSD at each position, in rows of the window's width whose ends are invalid.

    A checkerboard of the cells suffices to find the nearest position, so those count with double weight.
    """
    side, (_, height, width) = len(mask), window.shape
    costs = np.zeros((height - side - 1, width), np.float32)
    sums, cells = costs.ravel(), window.ravel()
    position_count = _index(costs.size - side - 1)  # all positions as one flat row
    for j in range(1, side - 1):
        for i in range(1 + j % 2, side - 1, 2):
            weight = mask[j, i] + mask[j, i]
            if weight > 0:
                blue = _index((j + 1) * width + i + 1)
                green, red = blue + _index(height * width), blue + _index(2 * height * width)
                b, g, r = template[0, j, i], template[1, j, i], template[2, j, i]
                for k in range(position_count):
                    x, y, z = cells[blue + k] - b, cells[green + k] - g, cells[red + k] - r
                    sums[k] += weight * (x * x + y * y + z * z)
    return costs


@njit(cache=True, fastmath=True, error_model="numpy")
def _find_best(
    costs: Array, penalties: Array, noise_floor: float, sharpness: float
) -> tuple[int, int, float, float]:
    """Return the most probable position's x and y, its confidence and its cost ratio."""
    rows, columns = penalties.shape
    min_cost, mean_cost = 1e30, 1e-6
    for j in range(rows):
        for i in range(columns):
            min_cost, mean_cost = min(min_cost, costs[j, i]), mean_cost + costs[j, i] / penalties.size
    inverse_temperature, min_energy, x, y = sharpness / (min_cost + noise_floor), 1e30, 0, 0
    for j in range(rows):
        for i in range(columns):
            energy = inverse_temperature * costs[j, i] + penalties[j, i]
            if energy < min_energy:
                min_energy, x, y = energy, i, j
    local_mass = total_mass = 0.0
    for j in range(rows):
        for i in range(columns):
            excess = inverse_temperature * costs[j, i] + penalties[j, i] - min_energy
            if excess < 5:
                mass = np.exp(-excess)
                total_mass += mass
                local_mass += mass * (abs(i - x) <= 2 and abs(j - y) <= 2)
    return x, y, local_mass / total_mass, (costs[y, x] + 1e-6) / mean_cost


@njit(cache=True, fastmath=True, error_model="numpy")
def _refine_match(
    template: Array,
    mask: Array,
    window: Array,
    start: tuple[int, int, float],
    noise_floor: float,
    covariance: Array,
) -> tuple[float, float, float]:
    """Run robust Gauss-Newton within one cell of `start`, which is x, y and the initial vertical offset.

    Returns the offsets u and v and the residual, and fills the (2, 2) `covariance`.
    """
    x, y, v = start
    side, u, tolerance = len(mask), 0.0, 1e9
    is_2d_search = window.shape[1] - side > 2
    warped = np.empty(template.shape, np.float32)
    xx = xy = yy = error = variance_scale = contrast = 0.0
    for _ in range(3):
        _resample_window(window, x + 1, y + 1, u, v, warped)
        xx, xy, yy, ex, ey, error = _compute_moments(
            template.ravel(), mask.ravel(), warped.ravel(), side, tolerance
        )
        tolerance, contrast = error + noise_floor, xx + yy
        xx, yy = xx + 0.02 * noise_floor, yy + (0.02 * noise_floor if is_2d_search else 1e12)
        determinant = xx * yy - xy * xy
        u = min(max(u + (yy * ex - xy * ey) / determinant, -1.0), 1.0)
        v = min(max(v + (xx * ey - xy * ex) / determinant, -1.0), 1.0)
        variance_scale = (error + noise_floor) / determinant
    covariance[0, 0], covariance[1, 1] = variance_scale * yy, variance_scale * xx
    covariance[0, 1] = covariance[1, 0] = -variance_scale * xy
    return u, v, error / (contrast + noise_floor)


@njit(cache=True, fastmath=True, error_model="numpy")
def _resample_window(window: Array, x: int, y: int, u: float, v: float, out: Array) -> None:
    """Fill `out` from `window` at (x + u, y + v), where u and v are in [-1, 1]."""
    left, top = x - (u < 0), y - (v < 0)
    dx, dy = np.float32(x + u - left), np.float32(y + v - top)
    for c in range(3):
        for j in range(out.shape[1]):
            upper, lower = _index(top + j), _index(top + j + 1)
            for i in range(out.shape[2]):
                x0, x1 = _index(left + i), _index(left + i + 1)
                above = window[c, upper, x0] + dx * (window[c, upper, x1] - window[c, upper, x0])
                below = window[c, lower, x0] + dx * (window[c, lower, x1] - window[c, lower, x0])
                out[c, j, i] = above + dy * (below - above)


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_moments(
    template: Array, mask: Array, warped: Array, side: int, tolerance: float
) -> tuple[Any, ...]:
    """Return weighted means over flat arrays: gradient products, gradient times error, and squared error.

    A cell whose squared error equals `tolerance` has half its weight, which suppresses the background.
    """
    xx = xy = yy = ex = ey = error = total = mx = my = me = _ZERO
    limit, one, row, plane = np.float32(tolerance), _index(1), _index(side), _index(side * side)
    for k in range(row, plane - row):
        sxx = sxy = syy = sx = sy = squared = tx = ty = te = _ZERO
        for c in range(3):
            index = k + _index(c) * plane
            e = template[index] - warped[index]
            gx = _HALF * (template[index + one] - template[index - one])
            gy = _HALF * (template[index + row] - template[index - row])
            sxx, sxy, syy = sxx + gx * gx, sxy + gx * gy, syy + gy * gy
            sx, sy, squared = sx + gx * e, sy + gy * e, squared + e * e
            tx, ty, te = tx + gx, ty + gy, te + e
        w = mask[k] * limit / (limit + squared)
        xx, xy, yy, ex, ey = xx + w * sxx, xy + w * sxy, yy + w * syy, ex + w * sx, ey + w * sy
        error, total, mx, my, me = error + w * squared, total + w, mx + w * tx, my + w * ty, me + w * te
    norm = 1 / (float(total) + 1e-12)
    lighting = LIGHTING_FRACTION * norm / 3
    xx, xy, yy = xx - lighting * mx * mx, xy - lighting * mx * my, yy - lighting * my * my
    ex, ey = ex - lighting * mx * me, ey - lighting * my * me
    return xx * norm, xy * norm, yy * norm, ex * norm, ey * norm, error * norm
