import json

import numpy as np
import pytest

from symtrack_ros.skeleton import BODY26
from symtrack_ros.training.augmentation import sample_grid
from symtrack_ros.training.calibration import TARGET_SCORE, PoseTerms, calibrate_model, fit_log_odds
from symtrack_ros.training.examples import read_examples
from symtrack_ros.training.trainer import Trainer, TrainingConfig

PART_INDEX = {part: index for index, part in enumerate(BODY26.parts)}


@pytest.fixture(scope="module")
def examples(data):
    return read_examples(data / "parse" / "labels.json", data / "parse", image_count=8)


@pytest.fixture(scope="module")
def trainer(data, examples):
    trainer = Trainer(examples, TrainingConfig(type_count=3, step_count=100), np.random.default_rng(0))
    for example, negative_path in zip(examples, sorted((data / "empty").iterdir()), strict=False):
        trainer.train_on_positive(example)
        trainer.train_on_negative(negative_path)
    return trainer


def compute_labeled_terms(mixture, views):
    poses = [
        (view.pose, view.pose.get_part_scores(mixture.compute_appearance(view.patches))) for view in views
    ]
    return PoseTerms.from_poses(mixture, poses)


def test_parse_joints_are_converted_and_parts_are_interpolated(data, examples):
    points = json.loads((data / "parse" / "labels.json").read_bytes())["annotations"][0]["keypoints"]
    top, neck, left, right, _, _, _, _, hip = np.reshape(points, (-1, 3))[:9, :2]
    xy = examples[0].xy
    assert xy[PART_INDEX["head"]] == pytest.approx((top + neck) / 2)
    assert xy[PART_INDEX["neck"]] == pytest.approx((left + right) / 2)
    assert xy[PART_INDEX["left_waist"]] == pytest.approx((left + 2 * hip) / 3)


def test_back_views_are_relabeled_as_front_views(data, examples, tmp_path):
    labels = json.loads((data / "parse" / "labels.json").read_bytes())
    names = labels["categories"][0]["keypoints"]
    names[2:] = [names[index ^ 1] for index in range(2, len(names))]
    (tmp_path / "back.json").write_text(json.dumps(labels))
    assert read_examples(tmp_path / "back.json", data / "parse", 1)[0].xy == pytest.approx(examples[0].xy)


def test_left_parts_have_the_larger_column_in_mirrored_and_unmirrored_grids(examples):
    random = np.random.default_rng(0)
    samples = [sample_grid(examples[0], random) for _ in range(12)]
    assert {np.linalg.det(grid.cell_to_image[:, :2]) > 0 for grid, _ in samples} == {True, False}
    assert all(
        cells[PART_INDEX["left_elbow"], 0] > cells[PART_INDEX["right_elbow"], 0] for _, cells in samples
    )


def test_svm_and_mixture_give_a_pose_the_same_score(trainer, examples):
    mixture = trainer.mixture
    view = trainer.sample_labeled_view(examples[0], mixture)
    (pose,) = mixture.find_best_poses(view.appearance)
    features = trainer.compute_features(view.patches, pose)
    assert np.vdot(trainer.svm.weights[features.rows], features.values) == pytest.approx(pose.score, abs=1e-4)


def test_calibration_preserves_the_best_pose_and_moves_labeled_terms_to_the_target_score(trainer, examples):
    mixture = trainer.mixture
    views = [trainer.sample_labeled_view(example, mixture) for example in examples * 2]
    positives = compute_labeled_terms(mixture, views)
    negatives = PoseTerms(positives.types, positives.appearance - 0.1, positives.links)
    model = calibrate_model(mixture, positives, negatives, positives.scores)
    calibrated = compute_labeled_terms(model.mixture, views)
    assert calibrated.appearance.mean(axis=0) == pytest.approx(TARGET_SCORE, abs=0.15)
    assert calibrated.links.mean(axis=0)[1:] == pytest.approx(TARGET_SCORE, abs=1e-3)
    for view in views[:3]:
        (original_pose,) = mixture.find_best_poses(view.appearance)
        (calibrated_pose,) = model.mixture.find_best_poses(model.mixture.compute_appearance(view.patches))
        np.testing.assert_array_equal(original_pose.cells, calibrated_pose.cells)
    slope, intercept = fit_log_odds(positives.scores, negatives.scores)
    expected = 1 / (1 + np.exp(-slope * positives.scores - intercept))
    assert [model.compute_strength(score) for score in calibrated.scores] == pytest.approx(expected, abs=1e-3)


def test_log_odds_of_two_gaussians_equal_their_log_likelihood_ratio():
    random = np.random.default_rng(0)
    line = fit_log_odds(random.normal(3, 1, 20000), random.normal(2, 1, 5000))
    assert line == pytest.approx([1, -2.5], rel=0.06)
