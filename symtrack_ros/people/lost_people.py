"""Remembers the people who vanished inside the image, until they are found or `lost_time` has elapsed."""

import math

import numpy as np

from symtrack_ros.config import Settings
from symtrack_ros.config.people import PeopleSettings
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.people.track import Track

MIN_TRACK_AGE = 0.15  # s observed; a shorter track is more likely a false positive than a person
# Body lengths from the center of the visible joints to a border, within which people exit.
HORIZONTAL_EXIT_MARGIN, VERTICAL_EXIT_MARGIN = 0.2, 0.1
MAX_EXIT_MARGIN = 0.15  # of the image's side, for a person who is larger than the image
EXIT_TIME = 0.3  # s over which the last velocity is extrapolated towards a border
MIN_SEARCH_RADIUS = 1.0  # body lengths from a lost person, within which a new track is that person


class LostPeople:
    def __init__(self) -> None:
        self._published: dict[int, Track] = {}  # by id, in the previous frame
        self._lost: dict[int, tuple[Track, int]] = {}  # by id, with the stamp (ns) of its first absence

    def __len__(self) -> int:
        return len(self._lost)

    def update(self, stamp: int, tracks: list[Track], settings: Settings) -> None:
        """`tracks` are those that are published at `stamp`."""
        previous, self._published = self._published, {track.id: track for track in tracks}
        for track_id, track in previous.items():
            has_vanished = track_id not in self._published and track.age >= MIN_TRACK_AGE
            if has_vanished and not _has_exited(track, settings.rotate):
                self._lost[track_id] = track, stamp
        for track in tracks:
            if self._lost and track.id not in previous:
                self._lost.pop(self._find_match(track, settings.people), None)
        self._lost = {
            track_id: (track, start)
            for track_id, (track, start) in self._lost.items()
            if stamp - start < settings.people.lost_time * NANOSECONDS
        }

    def forget_person(self, track_id: int) -> None:
        """For a track that is deleted because it was no person, or the same one as another track."""
        self._published.pop(track_id, None)
        self._lost.pop(track_id, None)

    def _find_match(self, found: Track, settings: PeopleSettings) -> int:
        """Return the id of the lost person who may be `found`, or 0. A fall defeats re-identification."""
        if found.id in self._lost:
            return found.id
        costs = {}
        for track_id, (track, _) in self._lost.items():
            elapsed = track.get_unobserved_time(found.latest.stamp)
            radius = track.size * (MIN_SEARCH_RADIUS + settings.walking_speed * elapsed)
            if (distance := math.dist(track.latest.region.center, found.latest.region.center)) < radius:
                costs[track_id] = distance / radius
        return min(costs, key=costs.__getitem__, default=0)


def _has_exited(track: Track, rotate: int) -> bool:
    """Whether the person was last seen at a border of the image, or walking out across one.

    Vertical motion, in the image turned upright by `rotate` degrees, is a fall rather than an exit.
    """
    is_horizontal = np.array([rotate % 180 == 0, rotate % 180 != 0])
    latest, image_size = track.latest, np.array(track.latest.image_size)
    center = np.average(latest.pose, axis=0, weights=latest.seen + 1e-6)
    margins = np.where(is_horizontal, HORIZONTAL_EXIT_MARGIN, VERTICAL_EXIT_MARGIN) * track.size
    margins = np.minimum(margins, MAX_EXIT_MARGIN * image_size)
    positions = center + np.outer([0, EXIT_TIME], track.velocity * is_horizontal)
    return bool(((positions < margins) | (positions > image_size - margins)).any())
