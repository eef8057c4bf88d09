"""The alternatives to the default network, through the whole pipeline."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from symtrack_ros.appearance import registry
from symtrack_ros.appearance.blazepose.cascade import HeavyRegion
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.config import Settings, load
from symtrack_ros.evaluation.body_metrics import compute_body_metrics, count_body_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.hand_metrics import compute_hand_metrics, count_hand_metrics
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.metrics import compute_metrics, score_skeletons
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.proposals.stage import ProposalStage


@pytest.fixture
def appearance_assignments(request, pose_model):
    """The settings for the parameter, which is a value of `appearance`."""
    if request.param == "onnx":
        return ["appearance=onnx", f"pose_model={pose_model}"]
    request.getfixturevalue("variant_weights")
    return [f"appearance={request.param}"]


def read_first_image(directory):
    return next(Source(directory / "left.mp4").open().frames).image


@pytest.mark.parametrize(
    ("appearance_assignments", "min_pck"),
    [("blazepose_lite", 80), ("blazepose_heavy", 85), ("onnx", 75)],
    indirect=["appearance_assignments"],
)
def test_real_clips_that_no_score_was_fitted_to(appearance_assignments, min_pck, data):
    pipeline, counts = Pipeline(load(None, appearance_assignments)), Counts()
    for video in sorted((data / "jhmdb" / "full_body").glob("*.avi"))[4::24]:
        pipeline.reset()
        skeletons = [record.skeletons for record in pipeline.run(Source(video).open().frames)]
        counts += score_skeletons(read_labels(video.with_suffix(".json")), skeletons)
    assert compute_metrics(counts)["pck@0.2"] > min_pck


@pytest.mark.parametrize(
    "appearance_assignments", ["blazepose_lite", "blazepose_heavy", "onnx"], indirect=True
)
def test_bodies_and_hands_with_depth(appearance_assignments, data, open_close_clip):
    labels, pipeline = (
        read_labels(data / "close" / "offer" / "labels.json"),
        Pipeline(load(None, [*appearance_assignments, "hands.enabled=true"])),
    )
    records = list(pipeline.run(open_close_clip("offer", "depth")))
    bodies = PoseTable.from_results([record.bodies for record in records])
    metrics = compute_body_metrics(count_body_metrics(match_people(labels, bodies)))
    assert metrics["error_3d_cm"] < 6 and metrics["coverage"] > 95
    hands = compute_hand_metrics(
        count_hand_metrics(labels, [record.hands for record in records], bodies.stamps)
    )
    assert hands["found"] > 80 and hands["false"] < 3


@pytest.mark.parametrize("appearance_assignments", ["blazepose_lite", "onnx"], indirect=True)
def test_the_far_side_in_profile_is_occluded_and_behind(appearance_assignments, data):
    directory = data / "rendered" / "walk_profile"
    labels, source = (
        read_labels(directory / "labels.json"),
        Source(directory / "left.mp4", calibration=(directory / "left.yaml",)),
    )
    records = list(Pipeline(load(None, appearance_assignments)).run(source.open().frames))
    assert (
        compute_metrics(score_skeletons(labels, [record.skeletons for record in records]))["occlusion_f1"]
        > 0.8
    )
    bodies = PoseTable.from_results([record.bodies for record in records])
    assert compute_body_metrics(count_body_metrics(match_people(labels, bodies)))["relative_error_3d_cm"] < 12


def test_heavy_and_full_networks_take_turns_except_without_a_head(variant_weights, data):
    model, image = (
        registry.load_model(Settings(appearance="blazepose_heavy")),
        read_first_image(data / "rendered" / "turn"),
    )

    def follow_person(view):
        regions = model.detect(view, Region.enclose_image(*view.shape[1::-1]))[:1]
        for _ in range(5):
            regions.append(model.observe(view, regions[-1]).region)
        return regions

    regions = follow_person(image)
    assert [isinstance(region, HeavyRegion) for region in regions] == [False, True] * 3
    neck_row = round(read_labels(data / "rendered" / "turn" / "labels.json").xy[0, 1, 1])
    assert all(isinstance(region, TruncatedRegion) for region in follow_person(image[neck_row + 20 :])[2:])
    crops = [(image, region) for region in (regions[1], regions[2], replace(regions[3], mirrored=True))]
    for crop, observation in zip(crops, model.observe_batch(crops), strict=True):
        assert np.array_equal(observation.pose, model.observe(*crop).pose)


def test_people_who_are_due_share_one_batch(data):
    settings = load(None, ["people.look_interval=0"])
    model, sizes = registry.load_model(settings), []
    observe_batch = model.observe_batch
    model.observe_batch = lambda crops: sizes.append(len(crops)) or observe_batch(crops)
    stage = ProposalStage(settings, model=model)
    counts = [
        len(stage.update(frame).people)
        for frame in islice(Source(data / "rendered" / "two_cross" / "left.mp4").open().frames, 20)
    ]
    assert sizes.count(2) == counts[:-1].count(2) > 10
