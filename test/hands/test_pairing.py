import math

import numpy as np
import pytest

from symtrack_ros.appearance.hands.networks import HandLandmarks
from symtrack_ros.config import Settings
from symtrack_ros.hands.model import REST_POINTS
from symtrack_ros.hands.pairing import EXCLUSION_RADIUS, HandCandidate, select_candidates
from symtrack_ros.hands.track import HandTrack, describe_location

SIZE = 50.0  # px


def build_candidate(x, right_logit):
    xy = SIZE * REST_POINTS[:, :2] + (x, 200)
    return HandCandidate(xy, 7.0, HandLandmarks(xy, np.zeros(21), 1.0, right_logit, np.zeros(4)))


def build_track(x, right_logit):
    track = HandTrack.from_landmarks(build_candidate(x, right_logit).landmarks, 0)
    track.right_logit = right_logit
    return track


def test_crossing_hands_take_each_others_observation_if_that_has_their_side():
    left, right = build_track(100, -8), build_track(130, 8)
    of_right, of_left = build_candidate(100, 4), build_candidate(130, -4)
    selected = select_candidates({left: [of_right], right: [of_left]}, Settings().tracker)
    assert selected[left] is of_left and selected[right] is of_right


def test_of_two_hands_on_one_spot_that_of_the_other_side_is_hidden():
    left, right = build_track(100, -8), build_track(110, 8)
    selected = select_candidates(
        {left: [build_candidate(104, 4)], right: [build_candidate(105, 4)]}, Settings().tracker
    )
    assert selected[left] is None and selected[right]


@pytest.mark.parametrize("seed", range(20))
def test_no_two_hands_take_one_location(seed):
    random = np.random.default_rng(seed)
    candidates = {
        build_track(x, side): [build_candidate(x + random.normal(0, 20), side)]
        for x, side in zip(random.uniform(100, 200, 4), random.normal(0, 4, 4), strict=True)
    }
    selected = filter(None, select_candidates(candidates, Settings().tracker).values())
    locations = [describe_location(item.xy) for item in selected]
    distances = [math.dist(a, b) for index, a in enumerate(locations) for b in locations[:index]]
    assert locations and min(distances, default=math.inf) >= EXCLUSION_RADIUS * SIZE
