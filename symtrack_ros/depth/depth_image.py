"""Depth from an aligned depth image: at each site, the surface that agrees best with the prior."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.registration import DepthWarp
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE, DepthPrior, DepthQuery
from symtrack_ros.geometry.camera_model import CameraModel

SURFACE_THICKNESS = 0.03  # m: samples this close belong to one surface
MAX_DEPTH = 60.0  # m; 65535 mm means no reading
_UNIT_DISC = np.array([(x, y) for y in range(-3, 4) for x in range(-3, 4) if x * x + y * y <= 10]) / 3.2


@dataclass(frozen=True)
class DepthImageSampler:
    image: Array  # uint16 mm or float m, at any multiple of the camera's size; holes are 0, NaN or infinite
    camera: CameraModel
    bias: float
    warp: DepthWarp | None = None

    def measure_depths(self, query: DepthQuery, settings: UpperBodySettings) -> Array:
        centers = query.sites.weights[:, 0] @ query.motion[0]
        radii = query.sites.radii[:, None, None] * (0.7 * query.scale)
        samples = self.sample_depths(centers[:, None] + radii * _UNIT_DISC)
        return _select_surfaces(
            samples, query.prior, settings.depth_noise, settings.skin_spread, settings.slant_gain
        )

    def sample_depths(self, pixels: Array) -> Array:
        """Return the m nearest to (..., 2) `pixels` of the camera's image, holes included."""
        if not self.warp:
            return self._look_up_depths(pixels)
        depth_pixels, factors = self.warp.map_pixels(pixels.reshape(-1, 2))
        depths = np.nan_to_num(self._look_up_depths(depth_pixels), posinf=0, neginf=0)
        return (factors * depths).reshape(pixels.shape[:-1])

    def _look_up_depths(self, pixels: Array) -> Array:
        height, width = self.image.shape
        x, y = ((pixels + 0.5) * (width / self.camera.size[0])).astype(int).T
        depths = self.image[y.clip(0, height - 1), x.clip(0, width - 1)].T.astype(float, order="C")
        return depths if self.image.dtype.kind == "f" else depths / 1000


@njit(cache=True)
def _select_surfaces(
    samples: Array, prior: DepthPrior, noise: float, skin_relative_std: float, slant_gain: float
) -> Array:
    """Of the surfaces among each site's (N, S) `samples`, read the one with the best support and prior."""
    readings = np.zeros((len(samples), 3))
    for n in range(len(samples)):
        skin, best_score = prior.skin_offsets[n] * (1 + slant_gain * prior.slants[n].max()), 0.0
        row = samples[n]
        for depth in row:
            if not 0 < depth < MAX_DEPTH:
                continue
            count, total = _sum_neighbors(row, depth, SURFACE_THICKNESS + 2 * noise * depth**2)
            support = count / samples.shape[1]
            squared_z = (depth + skin - prior.depths[n]) ** 2 / (prior.stds[n] ** 2 + SURFACE_THICKNESS**2)
            score = min(support, 0.4) / (1 + squared_z / 4) ** 2 * (1 + support)
            if score > best_score:
                best_score = score
                readings[n, DEPTH] = total / count + skin
                readings[n, VARIANCE] = (
                    (skin_relative_std * skin) ** 2
                    + (skin - prior.skin_offsets[n]) ** 2
                    + (noise * depth**2) ** 2
                )
                readings[n, CONFIDENCE] = min(1.0, 2.5 * support)
    return readings


@njit(cache=True, fastmath={"reassoc"})
def _sum_neighbors(samples: Array, depth: float, tolerance: float) -> tuple[float, float]:
    """Return the count and the sum of the `samples` within `tolerance` of `depth`. They may be NaN."""
    count = total = 0.0
    for index in range(len(samples)):
        is_near = abs(samples[index] - depth) < tolerance
        count, total = count + (1.0 if is_near else 0.0), total + (samples[index] if is_near else 0.0)
    return count, total
