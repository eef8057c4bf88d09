"""Runs the hand networks on one image at a time, and accounts for the runs."""

import math

from symtrack_ros.appearance.hands.networks import HandLandmarks, HandNetworks
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.hands.track import measure_palm_length

MAX_CREDIT, MAX_DEBT = 6.0, 5.0  # network runs. Only a lost, doubtful or new hand incurs a debt.
SIZE_RATIOS = (0.5, 1.9)  # of a palm's length to the expected one
MIN_INSIDE_FRACTION = 0.5  # of a hand's points


class HandObserver:
    """The budget is a token bucket, so that a sudden motion can use what a still hand has saved."""

    image: Array

    def __init__(self, networks: HandNetworks) -> None:
        self._networks, self._credit = networks, MAX_CREDIT

    def start_frame(self, image: Array, income: float, pair_count: float) -> None:
        """`income` is in runs for each of `pair_count` pairs of hands."""
        self.image = image
        self._credit = min(self._credit + income * pair_count, max(MAX_CREDIT, 2 * pair_count))

    def has_credit(self, is_urgent: bool) -> bool:
        return self._credit >= 1 - MAX_DEBT * is_urgent

    def is_in_view(self, xy: Array) -> bool:
        """Return whether enough of the (21, 2) px `xy` are inside the image."""
        return bool(is_inside_image(xy, *self.image.shape[1::-1]).sum() >= MIN_INSIDE_FRACTION * len(xy))

    def detect_palms(self, tile: Region, threshold: float) -> list[Region]:
        self._credit -= 1
        return self._networks.detect_palms(self.image, tile, threshold)

    def refine_region(self, region: Region) -> Region:
        """This costs an eighth of a run, which is not counted."""
        return self._networks.refine_region(self.image, region)

    def observe_hand(self, region: Region, threshold: float, size: float = math.nan) -> HandLandmarks | None:
        """Return None unless a hand with a presence of `threshold` is in view, of about `size` px."""
        self._credit -= 1
        landmarks = self._networks.observe_hand(self.image, region)
        ratio = measure_palm_length(landmarks.xy) / size
        if landmarks.presence < threshold or ratio < SIZE_RATIOS[0] or ratio > SIZE_RATIOS[1]:
            return None
        return landmarks if self.is_in_view(landmarks.xy) else None
