import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.results import DepthSource, HandShape
from symtrack_ros.results.hands import PALM_POINTS

_spec = importlib.util.spec_from_file_location(
    "handover", Path(__file__).parents[2] / "examples" / "handover.py"
)
handover = sys.modules["handover"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(handover)


@pytest.fixture(scope="module")
def records(track_close_clip):
    return track_close_clip("offer", "depth")


def compute_offers(records, controller=None):
    controller = controller or handover.Handover()
    return [controller.update(r.hands, r.upper_bodies) or controller.offer(r.stamp) for r in records]


@pytest.fixture(scope="module")
def offer_index(records):
    """The first frame that has an offer and follows a frame with an offer."""
    offers = compute_offers(records)
    return next(index for index in range(1, len(offers)) if offers[index - 1] and offers[index])


def modify_hands(records, start_index, modify_hand):
    def modify_record(record):
        hands = tuple(item for hand in record.hands.hands for item in modify_hand(hand))
        return replace(record, hands=replace(record.hands, hands=hands))

    return [*records[:start_index], *map(modify_record, records[start_index:])]


def test_nothing_is_offered_at_a_hand_that_holds_a_bottle(track_close_clip):
    assert not any(compute_offers(track_close_clip("close_handover", "depth")))


@pytest.mark.parametrize("name", ["offer", "table_hands"])
def test_the_point_is_the_palm_of_a_stationary_open_hand(data, track_close_clip, name):
    labels = {
        (item.image_index, item.side): item
        for item in read_labels(data / "close" / name / "labels.json").hands
    }
    offers = {
        index: offer for index, offer in enumerate(compute_offers(track_close_clip(name, "depth"))) if offer
    }
    assert len(offers) > 10
    for index, offer in offers.items():
        previous, palm = (
            labels[frame, offer.side].xyz[PALM_POINTS].mean(axis=0) for frame in (index - 1, index)
        )
        assert labels[index, offer.side].shape in (HandShape.OPEN, None)
        assert np.linalg.norm(offer.xyz - palm) < 0.03 and 30 * np.linalg.norm(palm - previous) < 0.6


def test_an_input_timeout_withdraws_the_point_and_restarts_the_hold(records, offer_index):
    controller, last = handover.Handover(), records[offer_index]
    assert compute_offers(records[: offer_index + 1], controller)[-1]
    assert controller.offer(last.stamp + NANOSECONDS // 2) is None
    controller.update(replace(last.hands, stamp=last.stamp + NANOSECONDS), last.upper_bodies)
    assert controller.offer(last.stamp + NANOSECONDS) is None


@pytest.mark.parametrize(
    "modify_hand",
    [
        lambda hand: (replace(hand, palm_covariance=hand.palm_covariance + 0.1**2 * np.eye(6)),),
        lambda hand: (replace(hand, shape=HandShape.CLOSED),),
        lambda hand: (replace(hand, depth_source=DepthSource.INFERRED),),
        lambda hand: (replace(hand, xyz=hand.xyz + 0.05),),
        lambda hand: (replace(hand, id=hand.id + 99),),
        lambda hand: (),
    ],
    ids=["uncertain", "closed", "not measured", "moved", "different id", "track lost"],
)
def test_an_invalid_hand_withdraws_the_point_on_the_same_frame(records, offer_index, modify_hand):
    offers = compute_offers(modify_hands(records, offer_index, modify_hand))
    assert offers[offer_index - 1] and not offers[offer_index]


def test_a_nearer_hand_does_not_replace_the_target(records, offer_index):
    def add_nearer_hand(hand):
        return replace(hand, id=hand.id + 99, person_id=None, xyz=hand.xyz - (0, 0, 0.5)), hand

    offers = compute_offers(modify_hands(records, offer_index - 5, add_nearer_hand))
    assert offers[offer_index].person == records[offer_index].upper_bodies.people[0].id
