"""The hand stage on rendered clips and photographs, alone and in the pipeline."""

import json
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from builders import ENCODER
from scipy.spatial.transform import Rotation

from symtrack_ros.config import load
from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.hand_metrics import compute_hand_metrics, count_hand_metrics, find_hand
from symtrack_ros.frames import NANOSECONDS, Frame, RobotLink
from symtrack_ros.hands.stage import HandStage
from symtrack_ros.io.bags.reader import load_typestore
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.messages import to_hands
from symtrack_ros.io.records import format_record, parse_record
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import DepthSource, Status
from symtrack_ros.results.hands import PALM_POINTS
from symtrack_ros.skeleton import JointState

CLIPS = ("offer", "close_handover", "table_hands", "point")


@pytest.fixture(scope="module")
def frames(open_close_clip):
    """One open right hand on a table, and no body."""
    return list(islice(open_close_clip("table_hands", "depth"), 10))


@pytest.fixture(scope="module")
def _shared_stage():
    return HandStage(load())


@pytest.fixture
def stage(_shared_stage):
    _shared_stage.settings = load()
    _shared_stage.reset(1)
    return _shared_stage


def run_stage(stage, frames):
    return [stage.update(frame) for frame in frames]


def read_clip_labels(data, name):
    return read_labels(data / "close" / name / "labels.json")


@pytest.mark.parametrize("mode", ["depth", "stereo"])
def test_the_rendered_clips_reach_the_required_accuracy(data, track_close_clip, mode):
    counts = Counts()
    for name in CLIPS:
        records = track_close_clip(name, mode)
        stamps = np.array([record.stamp for record in records])
        counts += count_hand_metrics(read_clip_labels(data, name), [r.hands for r in records], stamps)
    metrics = compute_hand_metrics(counts)
    assert metrics["found"] >= 92 and metrics["false"] <= 1 and metrics["with_3d"] >= 95, metrics
    assert metrics["palm_error_cm"] <= 1.5 and metrics["normal_error_deg"] <= 20, metrics
    assert metrics["shape_right"] >= 88 and metrics["pointing_error_deg"] <= 12, metrics
    assert metrics["inside_95"] >= 88, metrics


def test_hands_have_their_owners_id_and_keep_their_own(track_close_clip):
    records = track_close_clip("offer", "depth")[2:130]
    assert all(hand.person_id == r.bodies.people[0].id for r in records for hand in r.hands.hands)
    assert len({(hand.id, hand.side) for record in records for hand in record.hands.hands}) == 2
    assert {hand.person_id for r in track_close_clip("table_hands", "depth") for hand in r.hands.hands} == {
        None
    }


def test_the_palms_velocity_follows_the_labels(data, track_close_clip):
    labels = [label for label in read_clip_labels(data, "offer").hands if label.side == "right"]
    velocities = 30 * np.gradient([label.xyz[PALM_POINTS].mean(axis=0) for label in labels], axis=0)
    hands = [
        find_hand(label, r.hands.hands)
        for label, r in zip(labels, track_close_clip("offer", "depth"), strict=True)
    ]
    pairs = np.array(
        [(hand.palm_velocity, true) for hand, true in zip(hands, velocities, strict=True) if hand]
    )
    assert np.corrcoef(pairs[:, 0].ravel(), pairs[:, 1].ravel())[0, 1] > 0.8


def test_a_hand_corrects_its_wrist(data, open_close_clip, track_close_clip):
    true_xyz = read_clip_labels(data, "offer").xyz[5:60, 6:8]
    with_hands = track_close_clip("offer", "stereo")
    without = list(Pipeline().run(islice(open_close_clip("offer", "stereo"), 60)))
    errors = [
        np.linalg.norm([r.upper_bodies.people[0].xyz[6:8] for r in records[5:60]] - true_xyz, axis=2).mean()
        for records in (with_hands, without)
    ]
    assert errors[0] < 0.9 * errors[1] and without[0].hands is None


def test_records_and_messages_hold_every_field(track_close_clip):
    record, store = track_close_clip("point", "depth")[60], load_typestore()
    message = ENCODER.encode_hands(record.hands)
    decoded = to_hands(
        store.deserialize_cdr(store.serialize_cdr(message, message.__msgtype__), message.__msgtype__)
    )
    assert any(hand["pointing"] for hand in json.loads(format_record(record))["hands"])
    for copy in (parse_record(format_record(record)).hands, decoded):
        assert replace(copy, hands=()) == replace(record.hands, hands=())
        for hand, expected in zip(copy.hands, record.hands.hands, strict=True):
            assert hand.side == expected.side
            for name in vars(hand).keys() - {"side"}:
                np.testing.assert_allclose(getattr(hand, name), getattr(expected, name), atol=1e-3)


def test_photographs_have_their_shapes_and_no_3d(data, stage):
    labels = json.loads((data / "hand_shapes" / "labels.json").read_text())
    for name in sorted(labels)[:12:2]:
        stage.reset()
        result = stage.update(Frame(0, cv2.imread(str(data / "hand_shapes" / "images" / name))))
        assert sorted(hand.shape.name.lower() for hand in result.hands) == sorted(
            item["shape"] for item in labels[name]
        )
        assert result.status == Status.NO_3D and not result.reason
        assert all(np.isnan(hand.xyz).all() and np.isfinite(hand.palm_normal).all() for hand in result.hands)


def test_a_robot_arm_has_no_hand(data, stage):
    for path in sorted((data / "robot_arms").glob("*.jpg")):
        stage.reset()
        assert not stage.update(Frame(0, cv2.imread(str(path)))).hands, path


def test_a_flat_picture_of_a_hand_is_not_reported(stage, frames):
    random = np.random.default_rng(0)
    flat = [replace(frame, depth=random.normal(800, 1, (480, 640)).astype(np.uint16)) for frame in frames]
    assert not any(result.hands for result in run_stage(stage, flat))


@pytest.mark.parametrize(("depth", "hand_count"), [(0.78, 0), (0.5, 0), (1.1, 1)])
def test_a_link_removes_a_hand_that_is_on_it_or_behind_it(stage, frames, depth, hand_count):
    x, y = np.mgrid[-0.5:0.5:0.015, -0.5:0.5:0.015].reshape(2, -1)
    surface = np.array([x, y, 0 * x + depth, 0 * x, 0 * x, 0 * x - 1], np.float32)
    links = (RobotLink("gripper", surface, 2.0, np.eye(4)),)
    results = run_stage(stage, [replace(frame, robot_links=links) for frame in frames])
    assert {len(result.hands) for result in results} == {hand_count}


def test_the_ignore_mask_removes_a_hand(frames, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.tile(np.uint8(255) * (np.arange(640) < 320), (480, 1)))
    assert not any(
        r.hands for r in run_stage(HandStage(load(None, [f"ignore_mask={tmp_path}/mask.png"])), frames)
    )


def test_everything_in_3d_is_in_the_target_frame(stage, frames):
    (optical,) = run_stage(stage, frames)[-1].hands
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.from_rotvec((1, 2, 0.5)).as_matrix(), (1, 2, 3)])
    stage.settings, rotation = load(None, ["target_frame=base_link"]), pose[:3, :3]
    stage.reset()
    *results, unplaced = run_stage(
        stage, [*(replace(f, target_pose=pose) for f in frames), replace(frames[0], stamp=NANOSECONDS)]
    )
    (hand,) = results[-1].hands
    np.testing.assert_allclose(hand.xyz, optical.xyz @ rotation.T + pose[:3, 3])
    np.testing.assert_allclose(hand.palm_normal, rotation @ optical.palm_normal)
    np.testing.assert_allclose(hand.palm_velocity, rotation @ optical.palm_velocity, atol=1e-9)
    np.testing.assert_allclose(
        hand.palm_covariance[:3, :3], rotation @ optical.palm_covariance[:3, :3] @ rotation.T
    )
    assert (unplaced.hands, unplaced.status) == ((), Status.BLIND | Status.NO_TRANSFORM)
    assert results[-1].frame_id == unplaced.frame_id == "base_link"


def test_depth_is_inferred_when_it_stops_and_then_absent(stage, open_close_clip):
    frames = islice(open_close_clip("table_hands", "depth"), 22)
    results = run_stage(
        stage, [frame if index < 3 else replace(frame, depth=None) for index, frame in enumerate(frames)]
    )
    sources = [results[index].hands[0].depth_source for index in (2, 3, 15, 21)]
    assert sources == [DepthSource.MEASURED, DepthSource.INFERRED, DepthSource.INFERRED, DepthSource.ABSENT]
    assert (results[-1].status, results[-1].reason) == (Status.NO_3D, "the depth image is missing")


def test_a_frozen_image_is_not_measured_and_then_blind(stage, frames):
    results = run_stage(stage, [replace(frames[0], stamp=index * NANOSECONDS // 30) for index in range(18)])
    assert all(hand.depth_source != DepthSource.MEASURED for result in results[2:] for hand in result.hands)
    assert results[1].hands and not results[-1].hands and Status.BLIND in results[-1].status


def test_a_hand_that_disappears_is_occluded_at_once_and_soon_dropped(stage, frames):
    def cover_hand(frame, index):
        image = cv2.rectangle(frame.image.copy(), (100, 0), (330, 300), (90, 90, 90), cv2.FILLED)
        return replace(frame, image=image, stamp=(index + 3) * NANOSECONDS // 30)

    results = run_stage(stage, [*frames[:3], *map(cover_hand, frames, range(10))])
    assert results[2].hands[0].state == JointState.VISIBLE and not results[-1].hands
    for hand in (hand for result in results[3:] for hand in result.hands):
        assert (hand.state, hand.depth_source) == (
            JointState.OCCLUDED,
            DepthSource.INFERRED,
        ) and hand.hidden.all()


def test_more_hands_than_the_limit_are_reported_as_crowded(stage, open_close_clip):
    stage.settings = load(None, ["hands.max_hands=1"])
    result = stage.update(next(islice(open_close_clip("table_hands", "depth"), 32, None)))
    assert len(result.hands) == 1 and Status.CROWDED in result.status


def test_a_stamp_that_is_not_later_is_refused_and_a_new_size_is_accepted(stage, frames):
    stage.update(frames[1])
    with pytest.raises(InputError, match="not later"):
        stage.update(frames[0])
    assert len(stage.update(Frame(frames[2].stamp, cv2.resize(frames[2].image, (1280, 960)))).hands) == 1
