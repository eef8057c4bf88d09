"""Synthetic input that exercises every code path, so that numba compiles before the first real frame."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.results import Candidates, Person, Proposals, Skeletons
from symtrack_ros.skeleton import BODY14
from symtrack_ros.streams.synthetic_frames import DISTANCE, FOCAL_LENGTH, IMAGE_SIDE, build_wall_frames

STAMPS = (0, NANOSECONDS // 30, NANOSECONDS // 5)  # a short and a long frame interval


def generate_sequences() -> Iterator[list[tuple[Frame, Proposals]]]:
    """Yield frames of joints on a wall, with each kind of 3D input."""
    for frame in build_wall_frames():
        yield [(replace(frame, stamp=stamp), _build_proposals(stamp)) for stamp in STAMPS]


def build_skeletons(proposals: Proposals) -> Skeletons:
    xy, unused = proposals.people[0].xy[:, 0], np.zeros(len(BODY14.parts))
    return Skeletons(proposals.stamp, (Person(1, xy, unused, unused, unused, unused),))


def _build_proposals(stamp: int) -> Proposals:
    parts = len(BODY14.parts)
    xy = np.array(
        [[(IMAGE_SIDE / 2 + (-1) ** part * 9, 20 + part // 2 * 8)] for part in range(parts)], np.float32
    )
    zeros, ones = np.zeros((parts, 1, 1), np.float32), np.ones((parts, 1), np.float32)
    size = 1.7 * FOCAL_LENGTH / DISTANCE
    person = Candidates(1, stamp, size, xy, zeros, zeros, zeros[..., 0], ones, ones, ones / 100)
    return Proposals(stamp, IMAGE_SIDE, IMAGE_SIDE, BODY14.name, (person,))
