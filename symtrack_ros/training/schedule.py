"""A complete training run: the order of the examples, and which are held out for calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from symtrack_ros.appearance.hog.mixture import GridPose, PartMixture
from symtrack_ros.appearance.hog.model_file import PartsModel
from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.training.augmentation import sample_negative_view, sample_positive_view
from symtrack_ros.training.calibration import PoseTerms, calibrate_model
from symtrack_ros.training.examples import PositiveExample, read_image
from symtrack_ros.training.trainer import Trainer, TrainingConfig

HOLDOUT_STRIDE = 5  # every fifth positive and negative is held out, so at least this many are required
HOLDOUT_FRACTION = 0.5  # of the steps; then the held-out positives are scored, and join the training set
MAX_CALIBRATION_SAMPLES = 200  # of positives, and of negatives
VIEWS_PER_NEGATIVE = 4  # for calibration: together about the area that one `detect` call searches
SWEEP_INTERVAL = 100  # steps
PRECHECKED_IMAGE_COUNT = 1000  # decoded before training, so that a corrupt image fails early

Item = TypeVar("Item")


def train_model(
    positives: Sequence[PositiveExample], negatives: Sequence[Path], config: TrainingConfig
) -> PartsModel:
    """Train and calibrate deterministically. `negatives` are images without people."""
    _validate_inputs(positives, negatives)
    random, step_count = np.random.default_rng(0), config.step_count
    sample_count, holdout_steps = min(MAX_CALIBRATION_SAMPLES, step_count), int(HOLDOUT_FRACTION * step_count)
    trainer = Trainer(positives, config, random)
    positive_order = _sample_epochs(_exclude_held_out(positives), holdout_steps, random)
    positive_order += _sample_epochs(positives, step_count - holdout_steps, random)
    negative_order = _sample_epochs(_exclude_held_out(negatives), step_count, random)
    for step in show_progress(range(step_count), step_count, "training", "step"):
        if step == holdout_steps:
            trainer.run_sweeps(2)
            held_out = _sample_epochs(positives[::HOLDOUT_STRIDE], sample_count // 2 + 1, random)
            held_out_scores = np.array([_score_positive(trainer.mixture, item, random) for item in held_out])
        trainer.train_on_positive(positive_order[step])
        if step % 2 == 0:
            trainer.train_on_negative(negative_order[step // 2])
        if (step + 1) % SWEEP_INTERVAL == 0:
            trainer.run_sweeps(2)
    trainer.run_sweeps(6)

    mixture, examples = trainer.mixture, _sample_epochs(positives, sample_count, random)
    progress = show_progress(examples, sample_count, "calibrating", "view")
    views = (trainer.sample_labeled_view(example, mixture) for example in progress)
    labeled_poses = [(view.pose, view.pose.get_part_scores(view.appearance)) for view in views]
    held_out_negatives = negatives[::HOLDOUT_STRIDE][:sample_count]
    false_poses = [_find_hardest_negative(mixture, path, random) for path in held_out_negatives]
    return calibrate_model(
        mixture,
        PoseTerms.from_poses(mixture, labeled_poses),
        PoseTerms.from_poses(mixture, false_poses),
        held_out_scores,
    )


def _validate_inputs(positives: Sequence[PositiveExample], negatives: Sequence[Path]) -> None:
    for count, name in ((len(positives), "fully labeled people"), (len(negatives), "images without people")):
        if count < HOLDOUT_STRIDE:
            raise InputError(f"training needs at least {HOLDOUT_STRIDE} {name}, but there are {count}")
    for path in [*(example.image_path for example in positives), *negatives][:PRECHECKED_IMAGE_COUNT]:
        read_image(path)


def _exclude_held_out(items: Sequence[Item]) -> list[Item]:
    return [item for index, item in enumerate(items) if index % HOLDOUT_STRIDE]


def _sample_epochs(items: Sequence[Item], count: int, random: np.random.Generator) -> list[Item]:
    """Return the first `count` entries of successive random permutations of `items`."""
    epochs = [random.permutation(len(items)) for _ in range(count // len(items) + 1)]
    return [items[index] for index in np.concatenate(epochs)[:count]]


def _score_positive(mixture: PartMixture, example: PositiveExample, random: np.random.Generator) -> float:
    patches, _ = sample_positive_view(example, random)
    return mixture.find_best_poses(mixture.compute_appearance(patches))[0].score


def _find_hardest_negative(
    mixture: PartMixture, image_path: Path, random: np.random.Generator
) -> tuple[GridPose, Array]:
    """Return the best pose in VIEWS_PER_NEGATIVE views, and its parts' (P,) appearance scores."""
    poses = []
    for _ in range(VIEWS_PER_NEGATIVE):
        appearance = mixture.compute_appearance(sample_negative_view(image_path, random))
        pose = mixture.find_best_poses(appearance)[0]
        poses.append((pose, pose.get_part_scores(appearance)))
    return max(poses, key=lambda pair: pair[0].score)
