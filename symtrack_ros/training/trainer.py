"""Learns filters, springs and co-occurrence terms jointly, as a structured SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from symtrack_ros.appearance.hog.features import FEATURE_COUNT
from symtrack_ros.appearance.hog.grid import BODY_CELLS
from symtrack_ros.appearance.hog.mixture import GridPose, PartMixture
from symtrack_ros.appearance.hog.model_file import build_quadratic_springs
from symtrack_ros.arrays import Array
from symtrack_ros.skeleton import BODY26
from symtrack_ros.training.augmentation import sample_grid, sample_negative_view, sample_positive_view
from symtrack_ros.training.examples import PositiveExample
from symtrack_ros.training.part_types import PartTypes
from symtrack_ros.training.svm import SparseRows, Svm

PARTS = np.arange(len(BODY26.parts))
CLUSTERING_VIEW_COUNT = 2000
# Scales of the features other than HOG. A larger scale regularizes their weights less toward the prior.
DEFORMATION_SCALE, COOCCURRENCE_SCALE, CONSTANT_SCALE = 0.3, 0.5, 5.0


@dataclass(frozen=True)
class TrainingConfig:
    """Scores are in units of the SVM's margin."""

    type_count: int = 6  # per part
    step_count: int = 1500  # each uses a view of a person, and every second one a view of a negative image
    total_cost: float = 0.8  # the SVM's C times `step_count`, so that more steps do not overfit
    prior_weight: float = 0.02  # springs and co-occurrence terms start at their log likelihood times this
    min_stiffness: float = 0.004  # per cell²
    max_pose_loss: float = 1.2  # the margin of the labeled pose over a pose with all parts incorrect
    correct_distance: float = 1.0  # cells from its label, within which a part has no loss
    incorrect_distance: float = 3.0  # cells from its label, beyond which a part has the full loss
    hard_negative_count: int = 4  # poses per view of a negative image


@dataclass(frozen=True)
class LabeledView:
    patches: Array  # (H, W, FEATURE_COUNT)
    appearance: Array  # (P, T, H, W)
    label_distances: Array  # (P, H, W) cells from each part's label
    pose: GridPose  # the best pose near the labels, with their types


class Trainer:
    """The SVM has a weight row per part and type: the filter, the stiffness, and a bias per parent type."""

    def __init__(
        self, examples: Sequence[PositiveExample], config: TrainingConfig, random: np.random.Generator
    ) -> None:
        self._config, self._random = config, random
        poses = [sample_grid(examples[n % len(examples)], random)[1] for n in range(CLUSTERING_VIEW_COUNT)]
        self._part_types = PartTypes.from_poses(np.array(poses), config.type_count, random)
        stiffness = 0.5 / self._part_types.variance / DEFORMATION_SCALE
        bias = np.log(self._part_types.frequency) / COOCCURRENCE_SCALE
        filters = np.zeros((*bias.shape[:2], FEATURE_COUNT))
        prior = config.prior_weight * np.concatenate([filters, stiffness, bias], axis=2)
        prior[0] = 0
        lower_bound = np.full(prior.shape[2], -1e30)
        lower_bound[FEATURE_COUNT : FEATURE_COUNT + 2] = config.min_stiffness / DEFORMATION_SCALE
        self.svm = Svm(
            prior.reshape(-1, len(lower_bound)), lower_bound, config.total_cost / config.step_count
        )

    @property
    def mixture(self) -> PartMixture:
        weights = self.svm.weights.reshape(len(PARTS), self._config.type_count, -1)
        filters, stiffness, bias = np.split(weights, [FEATURE_COUNT, FEATURE_COUNT + 2], axis=2)
        offsets = np.zeros(weights.shape[:2], np.float32)
        offsets[0] = CONSTANT_SCALE * bias[0].sum(axis=1)
        springs = build_quadratic_springs(
            COOCCURRENCE_SCALE * bias.astype(float),
            self._part_types.rest / BODY_CELLS,
            DEFORMATION_SCALE * BODY_CELLS**2 * stiffness.astype(float),
        )
        return PartMixture(filters.copy(), offsets, springs)

    def train_on_positive(self, example: PositiveExample) -> None:
        """Require the labeled pose to score at least 1, and to exceed the most violating pose by its loss."""
        config, mixture = self._config, self.mixture
        view = self.sample_labeled_view(example, mixture)
        ramp_width = config.incorrect_distance - config.correct_distance
        loss = np.clip((view.label_distances - config.correct_distance) / ramp_width, 0, 1)
        loss *= config.max_pose_loss / len(PARTS)
        violator = mixture.find_best_poses(view.appearance + loss[:, None])[0]
        margin = float(loss[PARTS, violator.cells[:, 1], violator.cells[:, 0]].sum())
        labeled_features = self.compute_features(view.patches, view.pose)
        self.svm.add_constraint(labeled_features, 1.0)
        self.svm.add_constraint(labeled_features - self.compute_features(view.patches, violator), margin)

    def train_on_negative(self, image_path: Path) -> None:
        """Require the best poses in a view of an image without people to score at most -1."""
        patches, mixture = sample_negative_view(image_path, self._random), self.mixture
        appearance = mixture.compute_appearance(patches)
        for pose in mixture.find_best_poses(appearance, self._config.hard_negative_count, min_score=-1.0):
            self.svm.add_constraint(-self.compute_features(patches, pose), 1.0)

    def run_sweeps(self, count: int) -> None:
        for _ in range(count):
            self.svm.run_sweep(self._random)

    def sample_labeled_view(self, example: PositiveExample, mixture: PartMixture) -> LabeledView:
        patches, cells = sample_positive_view(example, self._random)
        appearance, types = mixture.compute_appearance(patches), self._part_types.classify_parts(cells)
        height, width = patches.shape[:2]
        dx, dy = np.arange(width) - cells[:, :1], np.arange(height) - cells[:, 1:]
        distances = np.sqrt(dx[:, None] ** 2 + dy[:, :, None] ** 2).astype(np.float32)
        penalized = appearance[PARTS, types] - np.clip(distances - self._config.correct_distance, 0, 1)
        pose = mixture.select_types(types).find_best_poses(penalized[:, None])[0]
        return LabeledView(patches, appearance, distances, GridPose(pose.score, types, pose.cells))

    def compute_features(self, patches: Array, pose: GridPose) -> SparseRows:
        """Return the features whose dot product with the SVM's weights is the score of `pose`."""
        type_count, parents = self._config.type_count, BODY26.parents
        rest = self._part_types.rest[PARTS, pose.types]
        deformation = -DEFORMATION_SCALE * (pose.cells - pose.cells[parents] - rest) ** 2
        cooccurrence = COOCCURRENCE_SCALE * np.eye(type_count)[pose.types[parents]]
        deformation[0], cooccurrence[0] = 0, CONSTANT_SCALE * np.eye(type_count)[0]
        values = [patches[pose.cells[:, 1], pose.cells[:, 0]], deformation, cooccurrence]
        return SparseRows(PARTS * type_count + pose.types, np.concatenate(values, axis=1, dtype=np.float32))
