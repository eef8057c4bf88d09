"""The results of all stages for one frame."""

from dataclasses import dataclass

from symtrack_ros.results.bodies import Bodies
from symtrack_ros.results.hands import Hands
from symtrack_ros.results.poses import Skeletons, UpperBodies


@dataclass(frozen=True)
class Record:
    frame: int  # index of the input frame, from 0
    skeletons: Skeletons
    upper_bodies: UpperBodies
    dropped: bool = False  # the frame was not processed, and the lists are empty
    bodies: Bodies | None = None  # None in stored results that have none
    hands: Hands | None = None  # None unless `hands.enabled` is set

    @property
    def stamp(self) -> int:
        return self.skeletons.stamp
