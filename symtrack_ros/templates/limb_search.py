"""Finds a limb after a large motion by the colors along its axis, which do not change when it rotates."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.templates.patches import NO_MAP, extract_patches

CELL = 0.025  # m
WINDOW_RADIUS = 30  # cells about the limb's root
BEAM_WIDTH = 40  # positions of a joint from which the next part is searched
FRACTIONS = np.array([0.25, 0.5, 0.75, 1.0, 1.15, 1.3])  # of a part, at which its colors are compared
INNER_SAMPLE_COUNT = 4  # the rest lie beyond the end, and count only for the last part
LENGTH_STD = 0.05  # m, of the change in a part's projected length
COLOR_STD = 25.0  # gray levels at which a sample has half of its maximum cost
MAX_COLOR_COST = 4.0


def find_limb(
    images: tuple[Array, Array], joints: Array, predicted: Array, scale: float, position_std: float
) -> Array:
    """Return the posterior mean in the second of `images` of a chain's (N, 2) px `joints` in the first.

    The chain's first joint stays at its `predicted` position. `scale` is px/m, and `position_std` is the m
    by which the other joints may miss theirs.
    """
    step, side = max(1, round(CELL * scale)), 2 * WINDOW_RADIUS + 1
    samples = joints[:-1, None] + FRACTIONS[:, None] * np.diff(joints, axis=0)[:, None]
    colors = extract_patches(images[0], np.rint(samples).astype(np.int64).reshape(-1, 2), step, 1, 1, NO_MAP)
    center = np.rint(predicted[:1]).astype(np.int64)
    window = extract_patches(images[1], center, step, side, side, NO_MAP)[0]
    lengths = np.linalg.norm(np.diff(joints, axis=0), axis=1) / step
    stds = position_std * scale / step, LENGTH_STD * scale / step
    cells = _search_chain(
        window,
        colors.reshape(len(lengths), -1, 3),
        (predicted - center) / step + WINDOW_RADIUS,
        lengths,
        stds,
    )
    return center + (cells - WINDOW_RADIUS) * step


def _search_chain(
    window: Array, colors: Array, predicted: Array, lengths: Array, stds: tuple[float, float]
) -> Array:
    """Beam search over the chain's parts. All positions and lengths are in cells of `window`."""
    paths, energies = predicted[None].copy(), np.zeros(1)
    for part, length in enumerate(lengths.tolist()):
        is_last = part == len(lengths) - 1
        costs = _compute_color_costs(window, colors[part, : None if is_last else INNER_SAMPLE_COUNT])
        starts = paths[:, part].copy()
        extended = _extend_paths(starts, energies, costs, predicted[part + 1], length, stds)
        side, flat = extended.shape[1], extended.ravel()
        kept = np.flatnonzero(flat < flat.min() + 6)
        if not is_last:
            kept = kept[np.argsort(flat[kept], kind="stable")[:BEAM_WIDTH]]
        path_indices, rows, columns = np.unravel_index(kept, extended.shape)
        paths, energies = paths[path_indices], flat[kept]
        paths[:, part + 1] = paths[:, part] + np.column_stack([columns, rows]) - side // 2
    return np.average(paths, axis=0, weights=np.exp(energies.min() - energies))


@njit(cache=True, fastmath=True, error_model="numpy")
def _extend_paths(
    starts: Array, energies: Array, costs: Array, predicted: Array, length: float, stds: tuple[float, float]
) -> Array:
    """Return the (N, side, side) energies of a part from each of (N, 2) `starts` to the cells around it."""
    position_std, length_std = stds
    radius = int(length + 2 * length_std)
    extended = np.empty((len(starts), 2 * radius + 1, 2 * radius + 1))
    for n in range(len(starts)):
        x0, y0 = starts[n, 0], starts[n, 1]
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                stretch, energy = (np.sqrt(dx * dx + dy * dy) - length) / length_std, 1e9
                if abs(stretch) <= 2.5:
                    squared = (x0 + dx - predicted[0]) ** 2 + (y0 + dy - predicted[1]) ** 2
                    energy = energies[n] + 0.5 * (stretch**2 + squared / position_std**2)
                    for k in range(len(costs)):
                        x = int(min(max(x0 + FRACTIONS[k] * dx + 0.5, 0), 2 * WINDOW_RADIUS))
                        y = int(min(max(y0 + FRACTIONS[k] * dy + 0.5, 0), 2 * WINDOW_RADIUS))
                        energy += costs[k, y, x]
                extended[n, radius + dy, radius + dx] = energy
    return extended


def _compute_color_costs(window: Array, colors: Array) -> Array:
    """Return the (K, h, w) bounded cost of each of (K, 3) `colors` at each cell of the (3, h, w) `window`."""
    costs = np.square(window - colors[..., None, None]).sum(axis=1)
    return MAX_COLOR_COST * costs / (costs + 3 * COLOR_STD**2)
