"""Output types of the proposal stage, read by the tracker and the DBN."""

import math
from dataclasses import dataclass

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.results.status import Status
from symtrack_ros.skeleton import SKELETONS

EMPTY_SCORE = -1e4
"""The appearance score of a slot that holds no candidate."""

CANDIDATE_ARRAYS = ("xy", "appearance", "subtree", "marginal", "foreground", "visibility", "depth")
MAX_CANDIDATES = 16


@dataclass(frozen=True)
class Candidates:
    """K candidates for each of one person's P parts in one frame, each scored as T mixture types.

    The two parts of a symmetric pair have the same locations in the same slots. All arrays are
    float32 and finite. Scores are in the log domain: higher is more likely.
    """

    id: int
    stamp: int  # ns
    size: float  # px: the person's length when standing upright
    xy: Array  # (P, K, 2) px
    appearance: Array  # (P, K, T) absolute evidence for the part; EMPTY_SCORE in unused slots
    subtree: Array  # (P, K, T) best score of the part's descendants, times the springs' subtree weight
    marginal: Array  # (P, K) max-marginal (equation 8) minus the best pose's score: at most 0
    foreground: Array  # (P, K) 1 - p_b of equation 14; 0.5 without a background model
    visibility: Array  # (P, K) probability that the part is visible, given that it is at `xy`
    depth: Array  # (P, K) distance behind the hips in units of `size`; 0 if the model provides none
    probability: float = math.nan  # that the track is a person, 0 to 1; NaN if unknown

    @property
    def used(self) -> Array:
        """(P, K) mask of the slots that hold a candidate; all False while the person is fully occluded."""
        return self.appearance.max(axis=2) > EMPTY_SCORE / 2

    def validate_fields(self, part_count: int) -> None:
        """Raise InputError for a wrong shape, a non-finite array, or `size` or `probability` out of range."""
        shape = self.appearance.shape
        if len(shape) != 3 or shape[0] != part_count or not 0 < shape[1] <= MAX_CANDIDATES or not shape[2]:
            allowed = f"({part_count}, 1 to {MAX_CANDIDATES}, at least 1)"
            raise InputError(f"proposals of person {self.id}: appearance is {shape}, not {allowed}")
        slots = shape[:2]
        arrays = [getattr(self, name) for name in CANDIDATE_ARRAYS]
        for name, values, expected in zip(
            CANDIDATE_ARRAYS, arrays, ((*slots, 2), shape, shape, *[slots] * 4), strict=True
        ):
            if values.shape != expected:
                raise InputError(f"proposals of person {self.id}: {name} is {values.shape}, not {expected}")
        finite = np.isfinite(np.concatenate(arrays, axis=None))
        if np.count_nonzero(finite) < finite.size:
            name = next(name for name in CANDIDATE_ARRAYS if not np.isfinite(getattr(self, name)).all())
            raise InputError(f"proposals of person {self.id}: {name} holds NaN or infinity")
        if not 0 < self.size < np.inf:
            raise InputError(f"proposals of person {self.id}: size is {self.size}, not a positive length")
        if self.probability < 0 or self.probability > 1:
            raise InputError(
                f"proposals of person {self.id}: probability is {self.probability}, not 0 to 1 or NaN"
            )


@dataclass(frozen=True)
class Proposals:
    """The candidates of all people in one frame, and amendments to earlier frames."""

    stamp: int  # ns
    width: int  # px
    height: int  # px
    skeleton: str  # a key of `skeleton.SKELETONS`
    people: tuple[Candidates, ...] = ()
    amendments: tuple[Candidates, ...] = ()  # each replaces or adds its id's candidates at its earlier stamp
    status: Status = Status.OK
    frame_id: str = ""
    reason: str = ""  # the cause of BLIND or LOST

    def validate_fields(self) -> None:
        """Raise InputError for invalid fields. The second stage that gets valid proposals skips the work."""
        if vars(self).get("_is_valid"):
            return
        if self.skeleton not in SKELETONS:
            raise InputError(
                f"proposals have unknown skeleton {self.skeleton!r}, not {' or '.join(SKELETONS)}"
            )
        for candidates in self.people + self.amendments:
            candidates.validate_fields(len(SKELETONS[self.skeleton].parts))
        vars(self)["_is_valid"] = True
