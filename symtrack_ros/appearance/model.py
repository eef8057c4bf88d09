"""The interface between an appearance model and the proposal stage.

Images are (H, W, 3) uint8 BGR. Coordinates are (x, y) in pixels of the whole image, with (0, 0) at the center
of the top left pixel. Left is the person's left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.tree_model.candidate_pool import CandidatePool


@dataclass(frozen=True)
class TruncatedRegion(Region):
    """The region of a person whose head is outside the image. A model may treat it as any other region."""

    facing: tuple[float, float] = (0.0, 0.0)
    """The direction of the chest: toward the camera, and to the region's right. (0, 0) is unknown."""


@dataclass(frozen=True)
class FacingRegion(Region):
    """A region that carries the evidence of earlier runs. A model may treat it as any other region."""

    front_logit: float = 0.0
    """The moving average of the log odds that the person faces the camera."""

    shoulder_width: float = 0.0
    """The moving average, in body lengths."""

    run_count: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection(Region):
    """A region from a detector that is independent of `observe`, and so adds evidence to its strength."""

    box: Array
    """(2, 2) px: the corners of what is visible of the person."""

    score: float
    """In [0, 1]: about 0.2 for clutter, and from 0.4 for a person in plain view."""

    alternatives: tuple[Region, ...] = ()
    """The regions for other postures, which are tried in order until an observation is strong."""


@dataclass(frozen=True)
class Observation:
    """The result of `AppearanceModel.observe`.

    All values are finite, even if the region is empty. Tracks keep the arrays, so do not reuse their memory.
    """

    strength: float
    """Probability in [0, 1] that the region contains a person. The `people.*_strength` settings are its
    thresholds."""

    region: Region
    """The square that frames this person as `observe` requires. After a correction for motion and size, it is
    the argument of the next call for them."""

    size: float
    """The person's length if they stood upright, in px; positive. This is the unit "body length"."""

    pose: Array
    """(14, 2) px: the model's own estimate of `skeleton.JOINTS`, occluded joints included. It serves to
    associate and re-identify people; the tracker selects the published joints from `pool`."""

    seen: Array
    """(14,) in [0, 1]: the evidence that each joint of `pose` is visible there; 0 outside the image."""

    pool: CandidatePool
    """N candidate locations for each of the P parts of `AppearanceModel.skeleton`, typically score map peaks.

    - `xy` (P, N, 2) px. Both parts of a symmetric pair have the same locations in the same slots.
    - `appearance` (P, N, T): a log probability, near 0 for a certain match, `EMPTY_SCORE` in an unused slot.
      T is the number of mixture types in the springs of `settings.appearance`. The default's are 2:
      type 0 is a response of the part's own side, and type 1 a response of its twin's.
    - `visibility` (P, N): the probability that the part is visible, given that it is there.
    - `depth` (P, N): the distance behind the hips in body lengths; 0 if unknown.
    """


class AppearanceModel(Protocol):
    """Detects people and scores their parts. Each call counts as one run in the search's budget."""

    skeleton: Skeleton
    """The parts of `Observation.pool`: the skeleton of the springs of `settings.appearance`."""

    def detect(self, image: Array, tile: Region) -> list[Region]:
        """Return a region to `observe` for each possible person in `tile`, the most probable first.

        `tile.tilt` is that of an upright person. The regions may be of the subclass `Detection`.
        """

    def observe(self, image: Array, region: Region) -> Observation:
        """Score the parts of the person at the center of `region`, which may extend beyond the image.

        `region.mirrored` requests a run on the flipped crop, and may be ignored. Either way, the result has
        the coordinates and sides of the unflipped image.
        """


@runtime_checkable
class BatchingModel(Protocol):
    """An optional extension of `AppearanceModel`, for a device that runs several crops at once."""

    def observe_batch(self, crops: Sequence[tuple[Array, Region]]) -> list[Observation]:
        """Return the result of `observe` for each image and region of `crops`."""
