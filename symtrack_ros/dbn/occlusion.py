"""Self-occlusion: the measurements MO1 and MO2 of the occlusion nodes, and the same test for every site."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import ROOT, BodyModel, OcclusionTables
from symtrack_ros.geometry.capsules import measure_axis_offsets

MIN_NODE_PROBABILITY = 1e-5  # that MO gives either state


def compute_occlusion(
    points: Array, depths: Array, scale: float, model: BodyModel, settings: UpperBodySettings
) -> tuple[Array, Array]:
    """Return the (S,) probability that the body occludes each site, and the nodes' (K,) measurements MO.

    `points` are (P, 2) px, `depths` (P,) m from any common origin, and `scale` is px/m.
    """
    distances = settings.head_reach, settings.occlusion_edge, settings.occlusion_gap
    return _compute_occlusion(points, depths, scale, model.occlusion, distances)


def compute_node_prior(
    previous: Array, measured: Array, elapsed: float, settings: UpperBodySettings
) -> Array:
    """Return the (2^K,) joint probabilities of the nodes, in which node k is bit k of the index.

    `previous` is their (K,) posterior `elapsed` seconds ago, and `measured` is MO.
    """
    persistence, joint = np.exp(-elapsed / settings.occlusion_memory).item(), [1.0]
    for before, likelihood in zip(previous.tolist(), measured.tolist(), strict=True):
        prior = persistence * before + (1 - persistence) / 2
        occluding = prior * likelihood / (prior * likelihood + (1 - prior) * (1 - likelihood))
        joint = [others * own for own in (1 - occluding, occluding) for others in joint]
    return np.array(joint)


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_occlusion(
    points: Array, depths: Array, scale: float, tables: OcclusionTables, distances: tuple[float, float, float]
) -> tuple[Array, Array]:
    root_radius, edge_width, min_gap = distances
    sites = _locate_in_space(tables.site_locations, points, depths, scale)
    starts = _locate_in_space(tables.axes[0], points, depths, scale)
    ends = _locate_in_space(tables.axes[1], points, depths, scale)
    lateral, behind = measure_axis_offsets(sites, starts, ends)
    occluded, measured = np.zeros(len(sites)), np.zeros(len(tables.node_parts))
    for site in range(len(sites)):
        for part in range(len(starts)):
            if not tables.own_parts[site, part]:
                gap = behind[site, part] - tables.skin_offsets[site] + tables.radii[part]  # between surfaces
                in_front = _apply_sigmoid((gap - min_gap) / min_gap * 2)
                overlap = _apply_sigmoid((tables.radii[part] - lateral[site, part]) / edge_width)
                occluded[site] = max(occluded[site], in_front * overlap)
    for node, part in enumerate(tables.node_parts):
        gap = behind[ROOT, part] - tables.skin_offsets[ROOT] + tables.radii[part]
        overlap = _apply_sigmoid((root_radius - lateral[ROOT, part]) / edge_width)
        probability = _apply_sigmoid(gap / min_gap * 2) * overlap
        measured[node] = min(max(probability, MIN_NODE_PROBABILITY), 1 - MIN_NODE_PROBABILITY)
    return occluded, measured


@njit(cache=True, fastmath=True, error_model="numpy")
def _locate_in_space(locations: Array, points: Array, depths: Array, scale: float) -> Array:
    """Return the (N, 3) positions in m of (N, P) `locations`, under weak perspective."""
    positions = np.empty((len(locations), 3))
    for n in range(len(locations)):
        x = y = z = 0.0
        for p in range(len(points)):
            weight = locations[n, p]
            x, y, z = x + weight * points[p, 0], y + weight * points[p, 1], z + weight * depths[p]
        positions[n, 0], positions[n, 1], positions[n, 2] = x / scale, y / scale, z
    return positions


@njit(cache=True, fastmath=True, error_model="numpy")
def _apply_sigmoid(x: float) -> float:
    """numba cannot call `scipy.special.expit`. The clamp keeps `fastmath` away from infinity."""
    return 1 / (1 + np.exp(-min(max(x, -30.0), 30.0)))
