"""One person's sliding window: the unpublished frames, and the published history that they continue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.results import Candidates

HISTORY_LENGTH = 4  # H: published frames that still constrain the spline


class PublishedHistory(NamedTuple):
    """The last H published frames of P parts, oldest first."""

    stamp: int  # ns, of the last frame
    times: Array  # (H,) s from `stamp`
    torso: Array  # (H, 2) px
    xy: Array  # (P, H, 2) px: the tracked candidate, or in a gap the published position
    weight: Array  # (P, H) of `xy` in the spline; 0 where the next frames are unconstrained
    gap_duration: Array  # (P,) s for which the part has been in the occlusion state
    swap_evidence: Array  # (P,) log·s: accumulated evidence that the part and its twin are swapped
    confidence: Array  # (P,) 0 to 1
    visibility: Array  # (P,) 0 to 1; -1 before the first frame

    @classmethod
    def create_empty(cls, stamp: int, part_count: int) -> "PublishedHistory":
        """The history of a person whose first frame is at `stamp`."""
        interval = NANOSECONDS // 30
        return cls(
            stamp - interval,
            times=np.arange(1 - HISTORY_LENGTH, 1) * interval / NANOSECONDS,
            torso=np.zeros((HISTORY_LENGTH, 2)),
            xy=np.zeros((part_count, HISTORY_LENGTH, 2)),
            weight=np.zeros((part_count, HISTORY_LENGTH)),
            gap_duration=np.zeros(part_count),
            swap_evidence=np.zeros(part_count),
            confidence=np.ones(part_count),
            visibility=np.full(part_count, -1.0),
        )


class CandidateStack(NamedTuple):
    """The fields of `Candidates` over F frames, each float32 with the shape (P, F, K, ...)."""

    xy: Array
    appearance: Array
    subtree: Array
    foreground: Array
    visibility: Array
    depth: Array
    links: Array  # (P, F, K, T, K, T) spring scores


class WindowFrame(NamedTuple):
    """One person's candidates in one frame, in the form that all windows over that frame reuse."""

    stamp: int  # ns
    size: float  # px
    probability: float  # as in `Candidates`
    torso: Array  # (2,) px
    candidates: CandidateStack  # F = 1

    @classmethod
    def from_candidates(cls, person: Candidates, links: Array, torso: Array) -> "WindowFrame":
        arrays = person.xy, person.appearance, person.subtree, person.foreground, person.visibility
        stack = [np.ascontiguousarray(array, np.float32)[:, None] for array in (*arrays, person.depth, links)]
        return cls(person.stamp, float(person.size), float(person.probability), torso, CandidateStack(*stack))


class Window(NamedTuple):
    history: PublishedHistory
    stamps: tuple[int, ...]  # ns, of the F unpublished frames
    size: float  # px
    times: Array  # (H + F,) s, history first
    torso: Array  # (H + F, 2) px, history first: the frame of reference for motion
    candidates: CandidateStack

    @classmethod
    def from_frames(cls, history: PublishedHistory, frames: Sequence[WindowFrame]) -> "Window":
        stamps, sizes, _, torsos, stacks = zip(*frames, strict=True)
        times = np.concatenate([history.times, [(stamp - history.stamp) / NANOSECONDS for stamp in stamps]])
        torso = np.concatenate([history.torso, torsos])
        arrays = [np.concatenate(field, axis=1) for field in zip(*stacks, strict=True)]
        return cls(history, stamps, sizes[0], times, torso, CandidateStack(*arrays))
