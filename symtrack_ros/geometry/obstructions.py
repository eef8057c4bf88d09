"""What is in the image but never a person: the robot's own links, and the pixels of `ignore_mask`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, RobotLink
from symtrack_ros.geometry.camera_cache import CameraCache
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.geometry.ignore_mask import IgnoreMask

SAMPLE_SPACING = 0.015  # m between the samples of a link's surface
SAMPLE_RADIUS = 0.018  # m: it closes the gaps between them, and allows for small errors of TF
MIN_RANGE = 0.1  # m from the camera. The nearer shapes are its own housing, which the lens looks through.
MAX_FACING = 0.2  # the cosine of a ray and a normal above which the surface is seen from inside


@dataclass(frozen=True)
class Obstructions:
    links: Sequence[RobotLink] = ()
    camera: CameraModel | None = None  # the links are ignored without it
    mask: Array | None = None  # (H, W) uint8, nonzero where the image is ignored

    def __bool__(self) -> bool:
        return self.mask is not None or bool(self.links and self.camera)

    def measure_depths(self, pixels: Array, padding: float = 0.0) -> Array:
        """Return the (N,) m to the nearest obstruction at (N, 2) `pixels`: 0 in the mask, infinite for none.

        `padding` is added to the links' outlines, in m.
        """
        depths = np.full(len(pixels), np.inf)
        if self.camera and self.links:
            rays = self.camera.unproject_pixels(pixels.astype(float))
            for link in self.links:
                _intersect_surface(
                    rays, link.surface, link.radius, link.pose, SAMPLE_RADIUS + padding, depths
                )
        if self.mask is not None:
            nearest = np.floor(pixels + 0.5)
            inside = np.flatnonzero(((nearest >= 0) & (nearest < self.mask.shape[::-1])).all(axis=1))
            x, y = nearest[inside].astype(int).T
            depths[inside[self.mask[y, x] > 0]] = 0.0
        return depths


class ObstructionSource:
    """`mask_path` is the setting `ignore_mask`."""

    def __init__(self, mask_path: str) -> None:
        self.mask, self.cameras = IgnoreMask(mask_path), CameraCache()

    def build_obstructions(
        self, frame: Frame, settings: UpperBodySettings, camera: CameraModel | None = None
    ) -> Obstructions:
        """`camera` replaces the model that the calibration of `frame` gives."""
        if frame.robot_links and not camera:
            with suppress(InputError):  # the status of the bodies names the fault
                camera = self.cameras.get_model(frame, settings)
        return Obstructions(frame.robot_links, camera, self.mask.get_pixels(frame.image))


@njit(cache=True, error_model="numpy")
def _intersect_surface(
    rays: Array, surface: Array, link_radius: float, pose: Array, sample_radius: float, depths: Array
) -> None:
    """Lower each of `depths` to that of the nearest sample within `sample_radius` of its ray."""
    ox, oy, oz = pose[0, 3], pose[1, 3], pose[2, 3]
    for n in range(len(rays)):
        norm = np.sqrt(rays[n, 0] ** 2 + rays[n, 1] ** 2 + 1)
        dx, dy, dz = (pose[:3, 0] * rays[n, 0] + pose[:3, 1] * rays[n, 1] + pose[:3, 2]) / norm
        along = max(-(ox * dx + oy * dy + oz * dz), 0.0)
        if ox * ox + oy * oy + oz * oz - along * along > (link_radius + sample_radius) ** 2:
            continue
        for k in range(surface.shape[1]):
            x, y, z = surface[0, k] - ox, surface[1, k] - oy, surface[2, k] - oz
            along = x * dx + y * dy + z * dz
            if x * x + y * y + z * z - along * along < sample_radius**2 and along > MIN_RANGE:
                facing = surface[3, k] * dx + surface[4, k] * dy + surface[5, k] * dz
                depths[n] = min(depths[n], along / norm if facing < MAX_FACING else np.inf)
