"""The symmetric-parts paper's tables on its own detector: N-best against symmetric tracking."""

import argparse
from collections import defaultdict

from datasets import DATA

from symtrack_ros.cli import options
from symtrack_ros.config import Settings, override_settings
from symtrack_ros.evaluation import baselines, tables
from symtrack_ros.evaluation.cache import ProposalCache
from symtrack_ros.evaluation.clips import Clip, find_clips
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.metrics import compute_metrics, score_skeletons
from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.proposals.stage import ProposalStage

CLIP_SETS = {
    "full_body": ["jhmdb/full_body"],
    "walks": [f"rendered/{name}" for name in ("walk_profile", "jog_profile", "turn")],
}
SYSTEMS = {"N-best": baselines.run_n_best_crf, "symmetric": baselines.run_tracker}
SUMMARY_COLUMNS = [
    column
    for column in tables.MAIN_COLUMNS
    if column[0] in ("found", "pck@0.2", "pck@0.1", "double_counts", "swaps")
]


def compute_proposals(clip: Clip, settings: Settings) -> baselines.ProposalSequence:
    cache = ProposalCache(clip.source, settings)
    if (proposals := cache.load()) is None:
        stage, frames = ProposalStage(settings), clip.source.open().frames
        proposals = [stage.update(frame) if isinstance(frame, Frame) else None for frame in frames]
        cache.store(proposals)
    return proposals


def compare_systems(name: str, settings: Settings, stride: int) -> None:
    clips = find_clips([Source(DATA / directory) for directory in CLIP_SETS[name]], "mono")[::stride]
    counts: dict[str, Counts] = defaultdict(Counts)
    for clip in show_progress(clips, len(clips), name, "clip"):
        proposals, labels = compute_proposals(clip, settings), clip.read_labels()
        assert labels
        for system, run_system in SYSTEMS.items():
            counts[system] += score_skeletons(labels, run_system(proposals, settings))
    rows = {system: compute_metrics(total) for system, total in counts.items()}
    print(f"### {name} ({len(clips)} clips)\n")
    for title, columns in (
        ("", SUMMARY_COLUMNS),
        ("PCP", tables.build_part_columns("pcp_best")),
        ("KLE", tables.build_part_columns("kle_best")),
    ):
        print(tables.build_table(rows, columns).to_markdown(title), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CLIP_SETS, action="append", help="one of the sets; repeatable")
    parser.add_argument("--every", type=options.parse_positive_int, default=1, help="use every Nth clip")
    options.add_settings_arguments(parser)
    args = parser.parse_args()
    for name in args.only or CLIP_SETS:
        compare_systems(
            name, override_settings(options.load_settings(args), {"appearance": "hog"}), args.every
        )


if __name__ == "__main__":
    main()
