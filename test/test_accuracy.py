"""Fails when accuracy on a fixed subset drops below the committed thresholds.

The thresholds leave a margin for bf16 and other library versions. Raise them when accuracy improves.
"""

import cv2
import pytest

from symtrack_ros.config import Settings
from symtrack_ros.evaluation.baselines import run_tracker
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import ARMS, LIMBS
from symtrack_ros.evaluation.metrics import compute_metrics, score_skeletons
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage


@pytest.fixture(scope="module")
def stage():
    return ProposalStage(Settings())


def score_clips(stage, clips, joints=LIMBS):
    counts = Counts()
    for video, labels_path in clips:
        stage.reset()
        proposals = [stage.update(frame) for frame in Source(video).open().frames]
        counts += score_skeletons(read_labels(labels_path), run_tracker(proposals, Settings()), joints)
    return compute_metrics(counts)


def list_rendered_clips(data, *names):
    return [
        (data / "rendered" / name / "left.mp4", data / "rendered" / name / "labels.json") for name in names
    ]


def test_accuracy_on_real_clips(stage, data):
    videos = sorted((data / "jhmdb" / "full_body").glob("*.avi"))[5::12]
    metrics = score_clips(stage, [(video, video.with_suffix(".json")) for video in videos])
    assert metrics["pck@0.2"] >= 84
    assert metrics["pck@0.1"] >= 70.5
    assert metrics["double_counts"] <= 20
    assert metrics["swaps"] <= 26


def test_sides_are_correct_for_rear_views_with_long_hair(stage, data):
    videos = [data / "jhmdb" / "upper_body" / f"brush_hair_{n:02}.avi" for n in (1, 2, 11, 14, 15, 16, 22)]
    metrics = score_clips(stage, [(video, video.with_suffix(".json")) for video in videos], ARMS)
    assert metrics["pck@0.2"] >= 55


def test_accuracy_under_self_occlusion(stage, data):
    metrics = score_clips(stage, list_rendered_clips(data, "walk_profile", "turn"))
    assert metrics["pck@0.1"] >= 98
    assert metrics["occlusion_f1"] >= 0.88
    assert metrics["swaps"] <= 2


def test_ids_persist_through_a_crossing_and_an_occluder(stage, data):
    metrics = score_clips(stage, list_rendered_clips(data, "two_cross", "pillar"))
    assert metrics["id_switches"] == 0
    assert metrics["extra_person"] == 0
    assert metrics["least_found"] >= 80


def test_empty_scenes_have_no_false_positives(stage, data):
    false_positive_count = 0
    for photograph in sorted((data / "empty").glob("*.jpg"))[1::40]:
        image = cv2.resize(cv2.imread(str(photograph)), (700, 480))
        stage.reset()
        frames = (Frame(i * NANOSECONDS // 30, image[:, 2 * i : 2 * i + 640]) for i in range(12))
        false_positive_count += any(stage.update(frame).people for frame in frames)
    assert false_positive_count == 0
