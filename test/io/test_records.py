import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import synthetic_scene as scene
from builders import ENCODER, build_body, build_person, build_upper_body, move_joints

from symtrack_ros.errors import InputError
from symtrack_ros.io.bags.reader import load_typestore
from symtrack_ros.io.messages import to_bodies
from symtrack_ros.io.records import format_record, parse_record, read_records
from symtrack_ros.results import Bodies, Record, Skeletons, Status, UpperBodies
from symtrack_ros.skeleton import JointState

STAMP = 1_790_000_000_123_456_789
RECORD = Record(
    7,
    Skeletons(
        STAMP,
        (
            build_person(move_joints(head=np.nan), 2**52, ["left_knee"]),
            *(replace(build_person(), probability=value) for value in (0.0, 0.8125)),
        ),
        Status.CROWDED | Status.INEXACT,
        "eye",
    ),
    UpperBodies(
        STAMP,
        (build_upper_body(0.5, head_occluded_by=("left_forearm",)), build_upper_body()),
        Status.NO_3D,
        "eye",
        "why",
    ),
)


def test_record_round_trips_through_json():
    np.testing.assert_equal(asdict(parse_record(format_record(RECORD))), asdict(RECORD))


def test_nan_is_written_as_null():
    tree = json.loads(format_record(RECORD))
    assert tree["people"][0]["joints"]["head"]["x"] is None
    assert [person["probability"] for person in tree["people"]] == [None, 0, 0.8125]
    assert [body["joints"]["head"]["xyz"] for body in tree["upper_bodies"]] == [[0.5] * 3, None]


def test_minimal_format_1_record_is_parsed():
    wrist = {"x": 210.4, "y": 96.1, "state": "visible", "later_field": 1}
    tree = {"format": 1, "frame": 0, "stamp": 0.5, "people": [{"id": 1, "joints": {"left_wrist": wrist}}]}
    record = parse_record(json.dumps(tree))
    (person,) = record.skeletons.people
    assert record.stamp == 500_000_000
    assert (person.xy[6].tolist(), person.state[0]) == ([210.4, 96.1], JointState.UNKNOWN)
    assert np.isnan(person.probability)


INVALID_LINES = {
    "format 2": '{"format": 2}',
    "line 2": '{"format": 1, "fr',
    "limit of 64 levels": "[" * 100_000,
    "limit of 16 MB": " " * 16_000_001,
    "outside ROS's range": '{"format": 1, "stamp": 1e30}',
    "stamp nan": '{"format": 1, "stamp": NaN}',
    "64-bit": '{"format": 1, "stamp": 0, "people": [{"id": 1e30, "joints": {}}]}',
    "probability is 2": '{"format": 1, "stamp": 0, "people": [{"id": 1, "probability": 2, "joints": {}}]}',
    "could not convert": '{"format": 1, "stamp": 0, "people": [{"id": 1, "probability": "a", "joints": {}}]}',
    "x or y": '{"format": 1, "stamp": 0, "people": [{"id": 1, "joints": {"head": {"x": Infinity}}}]}',
}


@pytest.mark.parametrize(("cause", "line"), INVALID_LINES.items(), ids=INVALID_LINES)
def test_invalid_line_error_gives_the_cause(tmp_path, line, cause):
    (tmp_path / "run.jsonl").write_text(format_record(RECORD) + line)
    with pytest.raises(InputError, match=cause):
        list(read_records(tmp_path / "run.jsonl"))


@pytest.mark.parametrize("unknown", [[], [6], list(range(14))])
def test_bodies_round_trip_through_json_and_messages(unknown):
    xyz = scene.build_pose()
    xyz[unknown] = np.nan
    bodies = Bodies(STAMP, (build_body(2**52, xyz),), Status.LOST, "base_link", "why")
    message = ENCODER.encode_bodies(bodies)
    data = load_typestore().serialize_cdr(message, message.__msgtype__)
    for result in (
        parse_record(format_record(replace(RECORD, bodies=bodies))).bodies,
        to_bodies(load_typestore().deserialize_cdr(data, message.__msgtype__)),
    ):
        assert replace(result, people=()) == replace(bodies, people=())
        actual, expected = (vars(item.people[0]).copy() for item in (result, bodies))
        pairs = zip(actual.pop("capsules"), expected.pop("capsules"), strict=True)
        for first, second in (*pairs, *zip(actual.values(), expected.values(), strict=True)):
            np.testing.assert_allclose(first, second, rtol=0, atol=1e-3)
