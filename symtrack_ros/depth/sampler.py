"""The interface that stereo pairs and depth images share: the depth of sites on a body."""

from typing import NamedTuple, Protocol

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.templates.patches import LimbSites

DEPTH, VARIANCE, CONFIDENCE = range(3)
"""The columns of a depth reading: m, m², and the probability that it is correct (0 for no reading)."""
OWN_PART, NEXT_PART = range(2)
"""The columns of slants: the part that a site lies on or ends, and the one that starts there."""


class DepthPrior(NamedTuple):
    depths: Array  # (N,) m: the predicted depth of each site
    stds: Array  # (N,) m
    skin_offsets: Array  # (N,) m from the visible surface to the site
    slants: Array  # (N, 2) 1 if that part points at the camera, falling quickly to 0 if not
    nearest_fraction: float = 0.6  # of the predicted depth: a search may leave out nearer surfaces


class DepthQuery(NamedTuple):
    motion: Array  # (2, P, 2) the points in px, and their velocities in px/s
    scale: float  # px/m
    sites: LimbSites
    prior: DepthPrior


class DepthSampler(Protocol):
    """One frame's source of depth."""

    @property
    def camera(self) -> CameraModel: ...

    @property
    def bias(self) -> float:
        """The error in m that all depths share at 1 m. It grows with the square of the distance."""

    def measure_depths(self, query: DepthQuery, settings: UpperBodySettings) -> Array:
        """Return (N, 3) readings of the sites themselves, with the skin offsets added."""
