import numpy as np
import pytest

from symtrack_ros.streams.synchronizer import LiveSynchronizer, pair_streams

MAX_SKEW, MAX_WAIT, MS = 0.01, 0.1, 1_000_000


def synchronize_events(events):
    """Map events (arrival, "image" or "partner", stamp) to pairs (release time, stamp, partner), in ms."""
    synchronizer, pairs = LiveSynchronizer(), []
    for now, stream, stamp in sorted(events):
        if stream == "image":
            synchronizer.add_image(stamp * MS, [stamp], now / 1000)
        else:
            synchronizer.add_partner(stamp * MS, stamp, MAX_WAIT)
        if pair := synchronizer.pop_ready(now / 1000, MAX_SKEW, MAX_WAIT):
            pairs.append((now, pair.image[0], pair.partner))
    return pairs


def build_events(stream, stamps, delay=0, skew=0):
    return [(stamp + delay, stream, stamp + skew) for stamp in stamps]


def test_pairing_is_independent_of_arrival_order():
    random, stamps = np.random.default_rng(0), range(0, 3300, 33)
    events = [(stamp + int(random.integers(30)), "image", stamp) for stamp in stamps]
    events += [(stamp + int(random.integers(30)), "partner", stamp + 4) for stamp in stamps]
    assert [(stamp, partner) for _, stamp, partner in synchronize_events(events)] == [
        (stamp, stamp + 4) for stamp in stamps
    ]


def test_image_waits_for_a_partner_delayed_by_two_frames():
    stamps = range(0, 990, 33)
    assert synchronize_events(build_events("image", stamps) + build_events("partner", stamps, 70)) == [
        (stamp + 70, stamp, stamp) for stamp in stamps
    ]


def test_partner_outage_times_out_once_and_pairing_resumes():
    stamps = range(0, 3300, 33)
    pairs = synchronize_events(
        build_events("image", stamps) + build_events("partner", [*stamps[:10], *stamps[60:]], 5)
    )
    assert [row for row in pairs if 500 < row[1] < 1900] == [
        (stamp, stamp, None) for stamp in stamps if 500 < stamp < 1900
    ]
    assert all(partner == stamp for _, stamp, partner in pairs if stamp > 2000)


def test_partners_later_than_max_wait_do_not_delay_images():
    stamps = range(0, 3300, 33)
    pairs = synchronize_events(build_events("image", stamps) + build_events("partner", stamps, 300))
    assert pairs[-80:] == [(stamp, stamp, None) for stamp in stamps[-80:]]


def test_stamps_beyond_max_skew_are_never_paired():
    stamps = range(0, 990, 33)
    pairs = synchronize_events(build_events("image", stamps) + build_events("partner", stamps, 1, skew=15))
    assert [(stamp, partner) for _, stamp, partner in pairs] == [(stamp, None) for stamp in stamps]


def test_pair_streams_matches_brute_force():
    random = np.random.default_rng(0)
    for _ in range(50):
        images, partners = (np.unique(random.integers(200, size=20)).tolist() for _ in range(2))
        nearest = [min(partners, key=lambda partner: abs(partner - stamp)) for stamp in images]
        expected = [
            other if abs(other - stamp) <= 3 else None for stamp, other in zip(images, nearest, strict=True)
        ]
        pairs = pair_streams([(stamp, stamp) for stamp in images], [(stamp, stamp) for stamp in partners], 3)
        assert [pair.partner for pair in pairs] == expected


@pytest.mark.parametrize("partner_delay", [None, 45])
def test_a_queue_that_fills_before_max_wait_does_not_stall(partner_delay):
    stamps = range(0, 800, 4)
    partners = build_events("partner", stamps, partner_delay) if partner_delay else []
    pairs = synchronize_events(build_events("image", stamps) + partners)
    assert [stamp for _, stamp, _ in pairs[-150:]] == list(stamps[-150:])
