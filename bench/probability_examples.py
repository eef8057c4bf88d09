"""Collects tracks in scenes with and without people, to fit and to check their probability.

Run as a script, it prints the reliability of that probability on the held-out scenes.
"""

import itertools
from contextlib import closing
from functools import partial

import datasets
import numpy as np
import scenes
from score_examples import load_model

from symtrack_ros.arrays import Array
from symtrack_ros.config import load
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.offline.workers import WorkerPool
from symtrack_ros.people import probability
from symtrack_ros.people.track_manager import TrackManager

# Lower than the defaults, which confirm too few false tracks for a fit.
TRAINING_SETTINGS = ("people.still_strength=0.6", "people.instant_strength=0.98")
SAMPLED_FRAMES = (3, 9, 15)
BIN_EDGES = (0, 0.5, 0.8, 0.95, 0.99, 1)


def list_scenes(split: int) -> list[datasets.Photograph]:
    empty = datasets.list_photographs(split) + datasets.list_robot_photographs(split)
    return [
        *(photograph for photograph in datasets.list_coco_photographs(split) if photograph.has_all_boxes),
        *(datasets.Photograph(path, []) for path in empty),
    ]


def collect_tracks(
    photograph: datasets.Photograph, assignments: tuple[str, ...] = TRAINING_SETTINGS
) -> list[tuple[Array, bool]]:
    """Return the features of each published track in SAMPLED_FRAMES, and whether it is on a person."""
    manager, examples = TrackManager(load_model(), load(None, assignments), 1), []
    frames = itertools.islice(scenes.generate_drift_scene(photograph.path), max(SAMPLED_FRAMES) + 1)
    for index, frame in enumerate(frames):
        manager.update(frame, {frame.stamp: frame}.get, False, Obstructions())
        for track in manager.get_active_tracks(frame.stamp) if index in SAMPLED_FRAMES else ():
            best_joints = track.latest.pose[np.argsort(track.latest.seen)[-5:]]
            xy = best_joints + np.array([scenes.SCORED_FRAME - index, 0])
            examples.append((probability.compute_features(track), photograph.is_in_labeled_box(xy)))
    return examples


def main() -> None:
    with closing(WorkerPool(2)) as workers:
        results = workers.map_items(partial(collect_tracks, assignments=()), list_scenes(datasets.HELD_OUT))
        rows, is_person = map(np.array, zip(*itertools.chain.from_iterable(results), strict=True))
    values = 1 / (1 + np.exp(-probability.load_probability_model()(rows)))
    print("| probability | samples | mean | on a person |\n|---|--:|--:|--:|")
    for low, high in itertools.pairwise(BIN_EDGES):
        if (mask := (low < values) & (values <= high)).any():
            mean, share = values[mask].mean(), is_person[mask].mean()
            print(f"| {low} to {high} | {mask.sum()} | {mean:.3f} | {share:.3f} |")


if __name__ == "__main__":
    main()
