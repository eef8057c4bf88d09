"""Scored part locations, before the selection of candidates."""

from dataclasses import dataclass

import numpy as np

from symtrack_ros.arrays import Array


@dataclass(frozen=True)
class CandidatePool:
    """N locations for each part. The fields have the meaning and units of those of `Candidates`."""

    xy: Array  # (P, N, 2) px; the same for both parts of a pair
    appearance: Array  # (P, N, T)
    visibility: Array  # (P, N)
    depth: Array  # (P, N)

    def __add__(self, other: "CandidatePool") -> "CandidatePool":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return CandidatePool(*(np.concatenate(pair, axis=1, dtype=np.float32) for pair in pairs))
