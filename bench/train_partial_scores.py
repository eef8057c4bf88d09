"""Trains BlazePose's scores for people who are partly in view, and overwrites their .npz files.

    .venv/bin/python bench/train_partial_scores.py [APPEARANCE] [--every N]

The data are crops of the rendered sequences, of data/close, and of the tuning halves of JHMDB, COCO, PARSE,
the hand photographs and the images without people. Run it after train_scores.py.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import datasets
import numpy as np
import partial_examples
import partial_views
from partial_examples import Example
from scipy.special import expit
from score_examples import compute_errors, get_variant
from train_scores import collect_in_workers, parse_arguments

from symtrack_ros.appearance.blazepose import scoring, truncation
from symtrack_ros.appearance.blazepose.variants import load_score
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.inference.perceptron import Perceptron
from symtrack_ros.training.pose_targets import CORRECT_DISTANCE

MIN_LIMB_LOGIT = -4.5  # of the person score: it rejects weaker limbs without the body score
WEAK_BODY_LOGIT = 2.5  # of the person score: weaker bodies are rare and resemble limbs, so they are repeated
MAX_BACK_VIEW_COSINE = -0.4  # of the yaw: back views are rare too, so they are repeated
WRONG_DISTANCE = 0.11  # body lengths of median error, from which a pose is a negative
MIN_INSET = 0.005  # body lengths inside the border, from which a joint is in the image


@dataclass(frozen=True)
class TrainingSet:
    features: Array
    targets: Array
    indices: Array  # of the examples to fit
    unit_count: int
    weight_decay: float

    def fit_score(self) -> Perceptron:
        rows = self.features[self.indices].reshape(-1, self.features.shape[-1])
        targets = self.targets[self.indices].reshape(len(rows), *self.targets.shape[self.features.ndim - 1 :])
        return Perceptron.fit_weights(rows, targets, self.unit_count, self.weight_decay, max_iterations=200)


def compute_targets(example: Example, features: truncation.TruncationFeatures) -> tuple[Array, ...]:
    """Return the (14,) errors and true border distances in body lengths, the framing and the facing."""
    person, pose = example.person, example.features
    if person is None:
        return np.full(14, np.nan), np.full(14, np.nan), np.zeros(4), np.zeros(2)
    errors = np.fmin(*compute_errors(pose, person.xy)) * pose.next_region.side / person.region.side
    size = pose.size * person.region.side / pose.next_region.side
    insets = scoring.measure_border_distances(person.xy, *pose.image_size) / size
    return errors, insets, features.encode_framing(person.region), person.facing * (1, features.x_sign)


def generate_training_sets(examples: list[Example]) -> Iterator[tuple[str, TrainingSet]]:
    poses = [example.features for example in examples]
    features = [truncation.TruncationFeatures(pose) for pose in poses]
    errors, insets, framing, facing = map(
        np.array, zip(*map(compute_targets, examples, features), strict=True)
    )
    geometry, appearance = (
        np.array([item.geometry for item in features]),
        np.array([item.appearance for item in features]),
    )
    content = np.array([example.content for example in examples])
    has_mannequin = np.array([isinstance(pose.region, TruncatedRegion) for pose in poses])
    near_border = ~has_mannequin & np.array([pose.is_head_near_border for pose in poses])
    median_error = np.ma.median(np.ma.array(errors, mask=~(insets > 0))[:, 2:], axis=1).filled(np.nan)
    is_located, is_headless = median_error < CORRECT_DISTANCE, insets[:, 0] < 0
    is_framed = (content == "view") & (np.abs(framing) < 4).all(axis=1)

    is_body = (content == "person") | (is_located & ~is_headless)
    person_logits = load_score(get_variant(), "person")(
        np.array([pose.compute_deep_features() for pose in poses])
    )
    weak_bodies = np.flatnonzero(~has_mannequin & is_body & (person_logits < WEAK_BODY_LOGIT))
    limbs = np.flatnonzero(~has_mannequin & (content == "limb") & (person_logits > MIN_LIMB_LOGIT))
    indices = np.concatenate([np.flatnonzero(~has_mannequin & is_body), limbs, *[weak_bodies] * 2])
    yield (
        "body",
        TrainingSet(np.array([pose.compute_body_features() for pose in poses]), is_body, indices, 4, 1e-3),
    )

    indices = np.flatnonzero(near_border & (is_framed | ~is_headless))
    yield "truncation", TrainingSet(appearance, is_headless, indices, 8, 1e-3)
    indices = np.flatnonzero(near_border & is_framed & is_headless)
    yield "first_framing", TrainingSet(geometry, expit(framing), indices, 12, 3e-4)

    yield (
        "truncated_framing",
        TrainingSet(geometry, expit(framing), np.flatnonzero(has_mannequin & is_framed), 12, 2e-4),
    )
    is_negative = (content != "view") | (median_error > WRONG_DISTANCE)
    indices = np.flatnonzero(has_mannequin & (is_located | is_negative))
    yield "truncated_person", TrainingSet(appearance, is_located, indices, 8, 3e-4)
    indices = np.flatnonzero(has_mannequin & is_located & is_headless)
    facing_features = np.array([item.compute_facing_features() for item in features])
    with_repeats = np.concatenate([indices, *[indices[facing[indices, 0] < MAX_BACK_VIEW_COSINE]] * 2])
    yield "truncated_facing", TrainingSet(facing_features, (1 + facing) / 2, with_repeats, 8, 1e-3)
    joint_features = np.array([item.compute_joint_features() for item in features])
    is_correct = (insets > MIN_INSET) & (errors < CORRECT_DISTANCE)
    yield "truncated_joints", TrainingSet(joint_features, is_correct, indices, 12, 5e-5)


def fit_scores(examples: list[Example]) -> None:
    for name, training_set in generate_training_sets(examples):
        training_set.fit_score().save_weights(get_variant().get_path(name))


def main() -> None:
    every, split = parse_arguments(__doc__).every, datasets.TUNING
    clips = datasets.list_clips(split)
    *close_clips, table_clip = map(datasets.get_close_clip, (*datasets.CLOSE_SEQUENCES, "table_hands"))
    people = [*clips, *close_clips, *datasets.list_people_photographs(split)][::every]
    examples = [
        *collect_in_workers(partial_examples.collect_table_hands, [table_clip]),
        *collect_in_workers(partial_examples.collect_hand, partial_views.list_hand_photographs(split)),
        *collect_in_workers(partial_examples.collect_empty_scene, datasets.list_photographs(split)),
        *collect_in_workers(partial_examples.collect_people, people),
        *collect_in_workers(partial_examples.collect_whole_people, people),
    ]
    fit_scores(examples)
    examples += collect_in_workers(partial_examples.collect_located_people, clips[::every])
    examples += collect_in_workers(partial_examples.mine_empty_scene, datasets.list_photographs(split))
    examples += collect_in_workers(partial_examples.mine_people, people)
    fit_scores(examples)
    rendered = [clip for clip in clips if clip.set_name == "rendered"]
    examples += collect_in_workers(partial_examples.mine_hands, [*rendered, *close_clips, table_clip])
    examples += collect_in_workers(partial_examples.mine_table_hands, [table_clip])
    fit_scores(examples)


if __name__ == "__main__":
    main()
