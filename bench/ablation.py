"""Prints the effect of each term on the full-body clips, and the false positives on empty scenes.

.venv/bin/python bench/ablation.py
"""

import argparse
from collections import defaultdict

import datasets
import scenes
from tqdm import tqdm

from symtrack_ros.appearance import registry
from symtrack_ros.cli.options import parse_positive_int
from symtrack_ros.config import load
from symtrack_ros.evaluation import tables
from symtrack_ros.evaluation.baselines import run_tracker
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.metrics import compute_metrics, score_skeletons
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage

VARIANTS = {
    "defaults": "",
    "no exclusion": "tracker.exclusion=false",
    "no conditioning": "tracker.conditioning=false",
    "with foreground": "proposals.foreground=true",
    "no optical flow": "proposals.flow=false",
    "a network run in every frame": "people.look_interval=0",
    "lag 0": "lag=0",
    "lag 2": "lag=2",
    "lag 15": "lag=15",
}
COLUMNS = [
    column
    for column in tables.MAIN_COLUMNS + tables.DETAIL_COLUMNS
    if column.path in ("found", "pck@0.2", "pck@0.1", "double_counts", "swaps", "jitter")
]


def print_ablation(split: int, clip_stride: int) -> None:
    """Variants that change only the tracker reuse the proposals of the defaults."""
    settings = {name: load(None, assignment.split()) for name, assignment in VARIANTS.items()}
    model = registry.load_model(settings["defaults"])
    counts: dict[str, Counts] = defaultdict(Counts)
    clips = [clip for clip in datasets.list_clips(split) if clip.set_name == "full_body"]
    for clip in tqdm(clips[::clip_stride], disable=None):
        frames = [frame for frame in Source(clip.video).open().frames if isinstance(frame, Frame)]
        labels, proposals = read_labels(clip.labels), {}
        for name, assignment in VARIANTS.items():
            key = "defaults" if assignment.startswith(("tracker.", "lag")) else name
            if key not in proposals:
                proposals[key] = list(map(ProposalStage(settings[key], model=model).update, frames))
            counts[name] += score_skeletons(labels, run_tracker(proposals[key], settings[name]))
    rows = {name: compute_metrics(total) for name, total in counts.items()}
    print(tables.build_table(rows, COLUMNS).to_markdown(), flush=True)


def print_false_positives(split: int, scene_stride: int) -> None:
    stage, photographs, scene_count = (
        ProposalStage(load()),
        datasets.list_photographs(split)[::scene_stride],
        0,
    )
    for photograph in tqdm(photographs, disable=None):
        stage.reset()
        scene_count += any(stage.update(frame).people for frame in scenes.generate_empty_scene(photograph))
    print(f"\nEmpty scenes with a false positive: {scene_count} of {len(photographs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning split, not the held-out one")
    parser.add_argument("--every", type=parse_positive_int, default=1, help="use every Nth clip and scene")
    args = parser.parse_args()
    split = datasets.TUNING if args.tuning else datasets.HELD_OUT
    print_ablation(split, args.every)
    print_false_positives(split, args.every)


if __name__ == "__main__":
    main()
