"""Keeps the robot's own links and `ignore_mask` out of the depth readings, and lets them occlude."""

from dataclasses import dataclass

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.filter_3d import Estimate3D
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE, DepthQuery, DepthSampler
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.geometry.obstructions import Obstructions

WINDOW_RADIUS = 0.04  # m around a site, from which a sampler may take its reading
NEAR_MARGIN, FAR_MARGIN = 0.03, 0.12  # m before and behind a link's nearest sample, which may be on the link
READING_STDS = 2.0


@dataclass(frozen=True)
class UnobstructedSampler:
    """A `DepthSampler` that discards the readings on an obstruction, or behind one."""

    sampler: DepthSampler
    obstructions: Obstructions

    @property
    def camera(self) -> CameraModel:
        return self.sampler.camera

    @property
    def bias(self) -> float:
        return self.sampler.bias

    def measure_depths(self, query: DepthQuery, settings: UpperBodySettings) -> Array:
        readings = self.sampler.measure_depths(query, settings)
        pixels = query.sites.weights[:, 0] @ query.motion[0]
        surfaces = readings[:, DEPTH] - query.prior.skin_offsets
        errors = READING_STDS * np.sqrt(readings[:, VARIANCE])
        gaps = surfaces - self.obstructions.measure_depths(pixels, WINDOW_RADIUS)
        is_on_link = (gaps > -NEAR_MARGIN - errors) & (gaps < FAR_MARGIN + errors)
        readings[is_on_link | (surfaces > self.obstructions.measure_depths(pixels)), CONFIDENCE] = 0
        return readings


def find_obstructed_sites(
    image: Estimate2D, space: Estimate3D | None, obstructions: Obstructions, model: BodyModel
) -> Array:
    """Return the (S,) probability, 0 or 1, that an obstruction is in front of each site."""
    if space:
        depths = space.belief.points[:, 2]
    else:
        focal_length = obstructions.camera.focal_length if obstructions.camera else np.inf
        depths = min(focal_length / image.proposed.scale, 1e3) + image.proposed.relative_depths
    locations = model.site_locations
    return (obstructions.measure_depths(locations @ image.belief.points) < locations @ depths).astype(float)
